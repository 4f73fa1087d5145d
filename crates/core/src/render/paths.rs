//! Shortens a chat's paths: relative to its project, and with `~` for the home folder. It goes by the text alone, since
//! the chat may come from another machine and system.

use pulldown_cmark::{Event, Parser, Tag};

use crate::chat::Chat;
use crate::chat::fields::{CWD, FORMER_ROOTS};
use crate::{files, json, text};

/// The folders that hold users' homes, after any drive.
const HOMES: [&str; 5] = ["/home/", "/Users/", "/var/home/", "/usr/home/", "/mnt/c/Users/"];
// Each folder is tried at each path of a text, so these keep the time linear.
const MAX_ROOTS: usize = 8;
const MAX_FOLDER_BYTES: usize = 1024;

pub struct ShortPaths {
    /// The project's root, then those that it had before it was moved.
    roots: Vec<String>,
    homes: Vec<String>,
    /// The working directory, from the project's root.
    subfolder: String,
}

impl ShortPaths {
    pub fn of(chat: &Chat) -> Self {
        let former = json::items(chat.get(FORMER_ROOTS)).iter().filter_map(|root| root.as_str());
        let roots = chat.project().into_iter().chain(former).take(MAX_ROOTS);
        Self::new(roots, chat.get(CWD), std::env::home_dir().as_deref().and_then(|home| home.to_str()))
    }

    fn new<'a>(roots: impl Iterator<Item = &'a str>, cwd: Option<&str>, own_home: Option<&str>) -> Self {
        let (mut roots, own_home): (Vec<_>, _) = (roots.filter_map(folder).collect(), own_home.and_then(folder));
        let home = |root: &String| own_home.clone().filter(|own| prefix(root, own).is_some()).or_else(|| home_of(root));
        let mut homes: Vec<_> = roots.iter().filter_map(home).collect();
        homes.extend(own_home.filter(|_| homes.is_empty()));
        roots.retain(|root| !homes.contains(root));
        let subfolder = cwd.zip(roots.first()).and_then(|(cwd, root)| Some(&cwd[prefix(cwd, root)?..]));
        let subfolder = subfolder.unwrap_or_default().trim_matches(['/', '\\']);
        Self { subfolder: folder(&format!("/{subfolder}")).map_or(String::new(), |it| it[1..].into()), roots, homes }
    }

    /// The project's folder from `~`, or else only its name.
    pub fn project(&self, root: &str) -> String {
        self.below_home(root).unwrap_or_else(|| text::base_name(root).into())
    }

    /// A path that a tool was given, which may be relative to the working directory.
    pub fn file(&self, path: &str) -> String {
        let is_relative = !path.starts_with(['/', '\\', '~']) && !files::has_drive(path);
        match is_relative && !self.subfolder.is_empty() {
            true => path_clean::clean(format!("{}/{path}", self.subfolder)).to_string_lossy().replace('\\', "/"),
            false => {
                self.start_of(path, true).map_or_else(|| self.text(path), |(length, short)| short + &path[length..])
            }
        }
    }

    /// Shortens every path in `text`.
    pub fn text(&self, text: &str) -> String {
        self.shortened(text, true)
    }

    /// Shortens the paths in a command's first line. After a `cd` elsewhere, a relative path would name another file.
    pub fn command(&self, command: &str) -> String {
        let is_to_root =
            |to: &str| self.roots.iter().any(|root| prefix(to, root).is_some_and(|end| !to[end..].starts_with('/')));
        let stays = command.split("cd ").skip(1).all(|to| is_to_root(to.trim_start_matches(['"', '\''])));
        let (first, rest) = split_first_line(command);
        self.shortened(first, stays) + rest
    }

    fn shortened(&self, text: &str, is_relative: bool) -> String {
        let (mut short, mut done) = (String::with_capacity(text.len()), 0);
        for (at, _) in text.match_indices(['/', '\\']) {
            let start = if text.get(at.saturating_sub(2)..).is_some_and(files::has_drive) { at - 2 } else { at };
            let Some(before) = text.get(done..start) else { continue };
            let before = before.strip_suffix("file:///").or(before.strip_suffix("file://")).unwrap_or(before);
            let is_inside = text[..done + before.len()].ends_with(|c| is_in_name(c) || "./\\~".contains(c));
            // A path that code assigns keeps its meaning, and a root such as `/app` may as well be a URL's.
            let is_assigned = before.ends_with("= \"") || before.ends_with("= '");
            let is_plain = self.roots.first().is_some_and(|root| root.matches('/').count() > 1);
            let short_start = || self.start_of(&text[start..], is_relative && is_plain && !is_assigned);
            if let Some((length, replacement)) = (!is_inside).then(short_start).flatten() {
                short.extend([before, &replacement]);
                done = start + length;
            }
        }
        short + &text[done..]
    }

    /// Shortens the paths in the first line only.
    pub fn first_line(&self, text: &str) -> String {
        let (first, rest) = split_first_line(text);
        self.text(first) + rest
    }

    /// Shortens the paths outside code blocks.
    pub fn prose(&self, markdown: &str) -> String {
        let (mut short, mut done) = (String::new(), 0);
        for (event, range) in Parser::new(markdown).into_offset_iter() {
            // A fence right after a tag is parsed as a part of that HTML.
            let is_code = match event {
                Event::Start(Tag::HtmlBlock) => markdown[range.clone()].contains("```"),
                other => matches!(other, Event::Start(Tag::CodeBlock(_))),
            };
            if is_code && range.start >= done {
                short.extend([&self.text(&markdown[done..range.start]), &markdown[range.clone()]]);
                done = range.end;
            }
        }
        short + &self.text(&markdown[done..])
    }

    /// If `text` starts with a known folder: how many bytes to replace, and with what.
    fn start_of(&self, text: &str, is_relative: bool) -> Option<(usize, String)> {
        let Some(end) = self.roots.iter().filter(|_| is_relative).find_map(|root| prefix(text, root)) else {
            return self.homes.iter().find_map(|home| Some((prefix(text, home)?, "~".into())));
        };
        let rest = text[end..].trim_start_matches(['/', '\\']);
        Some(match text.len() - rest.len() {
            inside if inside > end && rest.starts_with(|c| is_in_name(c) || ".[@+".contains(c)) => (inside, "".into()),
            _ => (end, self.below_home(&text[..end]).unwrap_or(".".into())),
        })
    }

    fn below_home(&self, path: &str) -> Option<String> {
        self.homes.iter().find_map(|home| Some(format!("~{}", &path[prefix(path, home)?..])))
    }
}

/// Splits after the first line that is not blank.
fn split_first_line(text: &str) -> (&str, &str) {
    let start = text.len() - text.trim_start().len();
    text.split_at(text[start..].find('\n').map_or(text.len(), |end| start + end))
}

/// An absolute folder with forward slashes and none at its end; none for the root of a disk.
fn folder(path: &str) -> Option<String> {
    let path = path.replace('\\', "/").trim_end_matches('/').to_owned();
    ((path.starts_with('/') || files::has_drive(&path)) && path.len() <= MAX_FOLDER_BYTES).then_some(path)
}

/// The home folder that `folder` is in, if it is in a usual place.
fn home_of(folder: &str) -> Option<String> {
    let rest = &folder[if files::has_drive(folder) { 2 } else { 0 }..];
    let is_start = |homes: &&str| rest.get(..homes.len()).is_some_and(|start| start.eq_ignore_ascii_case(homes));
    let user = HOMES.into_iter().find(is_start).map(str::len).or(prefix(rest, "/root").map(|_| 1))?;
    let below = rest[user..].find('/').map_or("", |end| &rest[user + end..]);
    Some(folder[..folder.len() - below.len()].into())
}

/// How many bytes at the start of `text` name `folder`. After a drive, case does not matter, and a slash may be a
/// backslash or an escaped one.
fn prefix(text: &str, folder: &str) -> Option<usize> {
    let (is_windows, mut at) = (files::has_drive(folder), 0);
    for byte in folder.bytes() {
        at += match text.as_bytes()[at..] {
            [b'\\', b'\\', ..] if byte == b'/' && is_windows => 2,
            [b'\\', ..] if byte == b'/' => 1,
            [own, ..] if own == byte || is_windows && own.eq_ignore_ascii_case(&byte) => 1,
            _ => return None,
        };
    }
    // A full stop may end the sentence, or start an extension.
    let rest = text.get(at..)?;
    (!rest.strip_prefix('.').unwrap_or(rest).starts_with(is_in_name)).then_some(at)
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || "_-".contains(character)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(root: &str, cwd: Option<&str>) -> ShortPaths {
        ShortPaths::new([root].into_iter(), cwd, Some("/data/me"))
    }

    #[test]
    fn paths_are_relative_to_the_project_or_the_home_of_the_chats_machine() {
        for (root, text, expected) in [
            ("/data/me/app", "See /data/me/app/a.rs:3 and `/data/me/.zshrc`.", "See a.rs:3 and `~/.zshrc`."),
            ("/data/me/app", "cd /data/me/app && ls /data/me/app/", "cd ~/app && ls ~/app/"),
            ("/data/me/app", "/data/me/app2/a /data/me/app.git /data/men", "~/app2/a ~/app.git /data/men"),
            ("/data/me/app", "/old/data/me/a https://a.b/data/me", "/old/data/me/a https://a.b/data/me"),
            ("/data/me/app", "@/data/me/app/a +/data/me/app/+b", "@a ++b"),
            ("/data/me/app", "(file:///data/me/app/.env)", "(.env)"),
            ("/Users/ada/app", "/Users/ada/app/é /Users/ada/x /data/me/x", "é ~/x /data/me/x"),
            ("/srv/app/", "cd /srv/app; cat /srv/app/a /data/me/b", "cd .; cat a ~/b"),
            ("/home/ada/app", r#"rm /home/ada/app/* A = "/home/ada/app/a""#, r#"rm ~/app/* A = "~/app/a""#),
            ("/app", "GET /app/users", "GET /app/users"),
            ("/home/ada", "/home/ada/a", "~/a"),
            ("/root/app", "/root/a", "~/a"),
            ("/", "/etc/hosts", "/etc/hosts"),
            (r"C:\Users\Ada\app", r"c:\users\ada\app\src\a.rs C:/Users/Ada/b", r"src\a.rs ~/b"),
            (r"C:\Users\Ada\app", r#""C:\\Users\\Ada\\app\\a" D:\Users\Ada"#, r#""a" D:\Users\Ada"#),
        ] {
            assert_eq!(paths(root, None).text(text), expected);
        }
    }

    #[test]
    fn a_tools_relative_path_starts_at_the_projects_root() {
        let paths = paths("/srv/app", Some("/srv/app/web"));
        assert_eq!(["a.js", "../b", "/srv/app/c"].map(|path| paths.file(path)), ["web/a.js", "b", "c"]);
    }

    #[test]
    fn a_command_names_the_same_files_after_a_cd() {
        let paths = paths("/home/ada/app", None);
        assert_eq!(paths.command("cd /tmp && rm /home/ada/app/a"), "cd /tmp && rm ~/app/a");
        assert_eq!(paths.command("cd /home/ada/app && rm /home/ada/app/a"), "cd ~/app && rm a");
    }

    #[test]
    fn any_text_can_be_shortened() {
        let (pieces, mut random) = (["/", "\\", "C:", "é", "a", ".", " ", "file://"], fastrand::Rng::with_seed(26));
        for _ in 0..5000 {
            let mut text = |most| (0..random.usize(..most)).map(|_| pieces[random.usize(..8)]).collect::<String>();
            let (root, cwd, text) = (text(5), text(6), text(12));
            assert!(paths(&root, Some(&cwd)).text(&text).len() <= text.len());
        }
    }
}
