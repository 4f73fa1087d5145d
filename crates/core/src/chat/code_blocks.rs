//! The code in a chat: the code blocks of its replies, and the files that its tools wrote.

use std::fmt;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::tools::Change;
use super::{Conversation, Kind, Message};
use crate::markdown::code_block;
use crate::text;

const LANGUAGE_CHARS: usize = 20;

/// A code block from a reply, or a file that a tool wrote.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Code {
    /// One word: what the fence names, or the file's extension. It may be empty.
    pub language: String,
    /// The file's path, on one line; empty for a code block.
    pub path: String,
    /// The code, without the final newline.
    pub text: String,
}

impl Code {
    fn new(language: &str, path: &str, code: &str) -> Self {
        let language = language.split(|c: char| !c.is_alphanumeric() && !"_+#-".contains(c)).next().unwrap_or("");
        let (language, text) = (text::cut(language, LANGUAGE_CHARS, "").into(), code.trim_end_matches(['\r', '\n']));
        Self { language, path: text::label(path), text: text.into() }
    }

    /// Language, path and code as one text, so that the index can search all three.
    pub(crate) fn packed(&self) -> String {
        format!("{} {}\n{}", self.language, self.path, self.text)
    }

    /// The inverse of [`Code::packed`].
    pub(crate) fn unpack(packed: &str) -> Self {
        let (head, text) = packed.split_once('\n').unwrap_or_default();
        let (language, path) = head.split_once(' ').unwrap_or_default();
        Self { language: language.into(), path: path.into(), text: text.into() }
    }
}

/// As a Markdown code block, with any path after the language.
impl fmt::Display for Code {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let info = format!("{} {}", self.language, self.path).trim().replace('`', "'");
        out.write_str(&code_block(&info, &format!("{}\n", self.text)))
    }
}

/// All the code in a conversation, in order, each with the position of its message.
pub fn all(conversation: &Conversation) -> impl Iterator<Item = (usize, Code)> {
    conversation.messages().flat_map(|(position, message)| of(message).into_iter().map(move |code| (position, code)))
}

/// The code in one message.
pub fn of(message: &Message) -> Vec<Code> {
    if message.kind() != Kind::Reply || message.is_discarded() {
        return Vec::new();
    }
    blocks(&message.text()).into_iter().chain(files(message)).filter(|code| !code.text.trim().is_empty()).collect()
}

fn blocks(markdown: &str) -> Vec<Code> {
    if !markdown.contains("```") && !markdown.contains("~~~") {
        return Vec::new();
    }
    let (mut found, mut open) = (Vec::new(), None);
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => open = Some((info, String::new())),
            Event::Text(text) => open.iter_mut().for_each(|(_, code)| code.push_str(&text)),
            Event::End(TagEnd::CodeBlock) => found.extend(open.take().map(|(info, code)| Code::new(&info, "", &code))),
            _ => {}
        }
    }
    found
}

fn files(reply: &Message) -> impl Iterator<Item = Code> + use<> {
    reply.calls().flat_map(|call| call.file_edits()).filter_map(|edit| {
        let Change::Written(content) = &edit.change else { return None };
        let extension = edit.path.rsplit(['.', '/', '\\']).next().unwrap_or_default();
        Some(Code::new(&extension.to_lowercase(), &edit.path, content))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::chat::Chat;

    #[test]
    fn blocks_and_written_files_are_found_and_survive_packing() {
        let arguments = json!({"filepath": "my src/a.rs", "content": "fn a() {}\n"}).to_string();
        let chat = Chat::from_value(&json!({"messages": [
            {"role": "user", "content": "```lua\nnot a reply\n```"},
            {"role": "llm", "content": "1. So:\n   ````md {x}\n   ```\n     in\n   ````\n\n```\n```\n\n~~~\ncut off"},
            {"role": "llm", "tools": {"calls": [{"function": {"name": "create_file", "arguments": arguments}}]}},
        ]}));
        let conversation = Conversation::new(chat.unwrap(), Vec::new());
        let found: Vec<_> =
            all(&conversation).map(|(at, code)| (at, Code::unpack(&code.packed()).to_string())).collect();
        let expected =
            [(1, "````md\n```\n  in\n````"), (1, "```\ncut off\n```"), (2, "```rs my src/a.rs\nfn a() {}\n```")];
        assert_eq!(found, expected.map(|(at, shown)| (at, shown.to_owned())));
    }
}
