// Modules that the host supplies at run time, so that the package needs no dependencies.

declare module "@earendil-works/pi-tui" {
  export class Text {
    constructor(text: string, paddingX: number, paddingY: number);
  }
}

declare module "@oh-my-pi/pi-utils" {
  export const postmortem: { register(id: string, cleanup: () => void): void };
}
