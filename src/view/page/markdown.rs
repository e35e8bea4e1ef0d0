//! An agent's Markdown as HTML. The agent may have been talked into writing anything, so its HTML stays
//! text, and so do its links and images.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

const EXTENSIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS);

pub(super) fn markdown(text: &str) -> Markup {
    // What follows each link or image that is open.
    let mut endings = Vec::new();
    let events = Parser::new_ext(text, EXTENSIONS).map(|event| match event {
        Event::Html(html) | Event::InlineHtml(html) => Event::Text(html),
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),

        Event::Start(Tag::Link {
            link_type,
            dest_url,
            ..
        }) => {
            endings.push(match link_type {
                LinkType::Autolink | LinkType::Email => String::new(),
                _ => format!(" ({dest_url})"),
            });
            Event::Text("".into())
        }
        Event::Start(Tag::Image { dest_url, .. }) => {
            endings.push(format!("] ({dest_url})"));
            Event::Text("[image: ".into())
        }
        Event::End(TagEnd::Link | TagEnd::Image) => {
            Event::Text(endings.pop().unwrap_or_default().into())
        }

        Event::Start(Tag::Heading { level, .. }) => Event::Start(Tag::Heading {
            level: below_ours(level),
            id: None,
            classes: Vec::new(),
            attrs: Vec::new(),
        }),
        Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(below_ours(level))),
        // A model means its line breaks, as people do in a pull request.
        Event::SoftBreak => Event::HardBreak,
        event => event,
    });
    let mut rendered = String::new();
    pulldown_cmark::html::push_html(&mut rendered, events);
    html! { div .markdown { (PreEscaped(rendered)) } }
}

/// The page's own headings take the first three levels.
fn below_ours(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 3).unwrap_or(HeadingLevel::H6)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inside(text: &str) -> String {
        let html = markdown(text).into_string();
        let html = html.strip_prefix(r#"<div class="markdown">"#).unwrap();
        html.strip_suffix("</div>").unwrap().trim().to_owned()
    }

    #[test]
    fn links_images_and_html_are_text() {
        for (text, html) in [
            ("[a](javascript:go())", "<p>a (javascript:go())</p>"),
            ("[a][1]\n\n[1]: //b.example", "<p>a (//b.example)</p>"),
            ("<https://a.example>", "<p>https://a.example</p>"),
            ("[![a](b)](c)", "<p>[image: a] (b) (c)</p>"),
            ("a <b id=film>", "<p>a &lt;b id=film&gt;</p>"),
            (
                "<script>\ngo()",
                "<pre><code>&lt;script&gt;\ngo()</code></pre>",
            ),
            ("# a {#film}", "<h4>a {#film}</h4>"),
            (
                "```\"><img>\n```",
                "<pre><code class=\"language-&quot;&gt;&lt;img&gt;\"></code></pre>",
            ),
        ] {
            assert_eq!(inside(text), html);
        }
    }
}
