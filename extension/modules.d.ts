// Modules that the host supplies at run time, so that the package needs no dependencies.

declare module "@earendil-works/pi-tui" {
  export class Text {
    constructor(text: string, paddingX: number, paddingY: number);
    render(width: number): readonly string[];
  }
  export class Markdown {
    constructor(text: string, paddingX: number, paddingY: number, theme: object);
    render(width: number): readonly string[];
  }
  export function truncateToWidth(text: string, width: number): string;
  export function visibleWidth(text: string): number;
}

declare module "@earendil-works/pi-coding-agent" {
  export function getMarkdownTheme(): object;
}

declare module "@oh-my-pi/pi-coding-agent/config/registry" {
  export function lookup(
    path: string,
  ): { get(settings: object): unknown; override(settings: object, value: unknown): void } | undefined;
}

declare module "@oh-my-pi/pi-utils" {
  export const postmortem: { register(id: string, cleanup: () => void): void };
}
