//! What a shell command's own text says that it writes into files, for sessions in which nobody saw the files change.
//! This is only a guess, so it serves blame, where the line must also be in the file, and never a rewind.

mod program;
mod syntax;

use syntax::Command;

use super::project;

/// Words that may stand before a program's name.
const PREFIXES: [&str; 8] = ["do", "then", "else", "sudo", "env", "xargs", "uv", "run"];
/// A command that names more files than this is a sweep, in which no text belongs to one file.
const MAX_FILES: usize = 32;

/// Text that a command puts into a file.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Insertion {
    /// As seen from the folder in which the script starts.
    pub path: String,
    /// What the command looks for or replaces, and so was there before.
    pub old: String,
    pub new: String,
}

pub fn insertions(script: &str) -> Vec<Insertion> {
    let (mut found, mut folder, mut piped) = (Vec::<Insertion>::new(), String::new(), None);
    for command in syntax::commands(script).into_iter().filter(|command| !command.is_fallback) {
        let Command { words, input, output, is_piped, .. } = command;
        let is_prefix = |word: &&String| PREFIXES.contains(&word.as_str()) || word.contains('=');
        let words = Vec::from_iter(words.iter().skip_while(is_prefix).map(String::as_str));
        let (input, Some((name, arguments))) = (input.or(piped.take()), words.split_first()) else { continue };
        let operands = Vec::from_iter(arguments.iter().copied().filter(|it| !it.starts_with('-') || it.contains(' ')));
        let mut add = |paths: &[&str], old: &str, new: &str| {
            let paths = paths.iter().filter(|_| paths.len() <= MAX_FILES && !new.is_empty());
            let paths = paths.filter(|path| !path.starts_with("/dev/")).map(|path| project::joined(&folder, path));
            found.extend(paths.map(|path| Insertion { path, old: old.into(), new: new.into() }));
        };
        let mut printed = None;
        match crate::text::base_name(name).trim_end_matches(|it: char| it.is_ascii_digit() || it == '.') {
            "cd" => folder = project::joined(&folder, operands.first().unwrap_or(&"")),
            "cat" => printed = input,
            "echo" => printed = Some(unescaped(&operands.join(" "))),
            "printf" => printed = Some(unescaped(&operands.join("\n"))),
            "tee" => add(&operands, "", &input.unwrap_or_default()),
            "sed" | "gsed" | "perl" if arguments.iter().any(|word| edits_in_place(word)) => {
                let (scripts, paths) = scripts_and_paths(arguments);
                let (old, new): (Vec<_>, Vec<_>) = scripts.into_iter().flat_map(substitutions).unzip();
                add(&paths, &old.join("\n"), &new.join("\n"));
            }
            "python" | "node" | "ruby" | "bun" => {
                let edit = program::edit(input.as_deref().or(operands.first().copied()).unwrap_or(""));
                add(&Vec::from_iter(edit.paths.iter().map(String::as_str)), &edit.old, &edit.new);
            }
            "patch" | "git" if *name == "patch" || operands.first() == Some(&"apply") => {
                hunks(&input.unwrap_or_default()).iter().for_each(|it| add(&[&it.path], &it.old, &it.new));
            }
            _ => {}
        }
        match (printed, output) {
            (Some(text), Some(path)) => {
                found.push(Insertion { path: project::joined(&folder, &path), old: String::new(), new: text });
            }
            (printed, _) => piped = printed.filter(|_| is_piped),
        }
    }
    found
}

/// Only the escapes of white space matter, since blame ignores a backslash before a quote.
fn unescaped(text: &str) -> String {
    Vec::from_iter(text.split("\\\\").map(|part| part.replace("\\n", "\n").replace("\\t", "\t"))).join("\\")
}

fn edits_in_place(option: &str) -> bool {
    option.starts_with("--in-place") || option.starts_with('-') && !option.starts_with("--") && option.contains('i')
}

/// The arguments of `sed` or `perl`, as scripts and files. BSD's `-i` is followed by an empty word.
fn scripts_and_paths<'a>(arguments: &[&'a str]) -> (Vec<&'a str>, Vec<&'a str>) {
    let (mut scripts, mut paths, mut is_script) = (Vec::new(), Vec::new(), true);
    for &word in arguments.iter().filter(|word| !word.is_empty()) {
        match word.starts_with('-') {
            true => is_script |= word.ends_with('e'),
            false if std::mem::take(&mut is_script) => scripts.push(word),
            false => paths.push(word),
        }
    }
    (scripts, paths)
}

/// What each `s`, `a`, `i` or `c` of a `sed` script looks for and puts in.
fn substitutions(mut script: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    while let Some(next) = script.chars().next() {
        script = &script[next.len_utf8()..];
        match (next, script.chars().next()) {
            ('/', _) => drop(until(&mut script, '/')),
            ('s', Some(mark)) if mark.is_ascii_punctuation() => {
                script = &script[1..];
                let (old, new) = (until(&mut script, mark), until(&mut script, mark));
                found.push((unescaped(old.trim_matches(['^', '$'])), unescaped(new)));
                script = script.trim_start_matches(char::is_alphanumeric);
            }
            ('a' | 'i' | 'c', _) => found.push((String::new(), unescaped(until(&mut script, '\n')))),
            _ => {}
        }
    }
    found
}

/// Takes the text up to the first `end` that has no backslash before it, and that `end`.
fn until<'a>(text: &mut &'a str, end: char) -> &'a str {
    let mut is_escaped = false;
    let is_end = |it: char| {
        let was_escaped = is_escaped;
        is_escaped = it == '\\' && !was_escaped;
        it == end && !was_escaped
    };
    let taken;
    (taken, *text) = text.split_once(is_end).unwrap_or((text, ""));
    taken
}

/// Each file's part of a unified diff.
pub fn hunks(diff: &str) -> Vec<Insertion> {
    let mut files = Vec::<Insertion>::new();
    for line in diff.split_inclusive('\n').filter(|line| !line.starts_with("--- ")) {
        match (line.strip_prefix("+++ "), line.split_at_checked(1), files.last_mut()) {
            (Some(name), ..) => {
                let name = name.split('\t').next().unwrap_or(name).trim();
                files.push(Insertion { path: name.strip_prefix("b/").unwrap_or(name).into(), ..Insertion::default() });
            }
            (_, Some((mark @ (" " | "+" | "-"), text)), Some(file)) => {
                file.old.push_str(if mark == "+" { "" } else { text });
                file.new.push_str(if mark == "-" { "" } else { text });
            }
            _ => {}
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(script: &str) -> Vec<String> {
        let words = |text: &str| text.split_whitespace().filter(|it| *it != "\\").collect::<Vec<_>>().join(" ");
        insertions(script).iter().map(|it| format!("{}: {} => {}", it.path, words(&it.old), words(&it.new))).collect()
    }

    #[test]
    fn the_usual_ways_to_write_a_file_are_read() {
        for (script, expected) in [
            ("cat > a.go << 'EOF' && go test 2>&1\nx := <-y; z\nEOF\nls", "a.go:  => x := <-y; z"),
            ("cd src && cat <<-END >> \"a b\"\n\tone\n\tEND", "src/a b:  => one"),
            ("cat <<EOF | sudo tee -a /etc/a > /dev/null\none\nEOF", "/etc/a:  => one"),
            ("echo \"say(\\\"hi\\\")\" >> a 2> log # b > c", "a:  => say(\"hi\")"),
            ("echo -e '-- a comment' >> a", "a:  => -- a comment"),
            ("python -c \"x = 'one'; write('a.py', text.replace(x, x + ' two'))\"", "a.py: one => two"),
            ("python -c \"write('a.py'); put('one', 'one two')\"", "a.py: one => one two"),
            ("printf 'one\\ntwo\\n' >a", "a:  => one two"),
            ("sed -i '' -e 's/^one$/two/g; 3s|a/b|c|' \\\n a", "a: one a/b => two c"),
            ("sed -i.bak '/as is/a\\\n\tadded\\\nmore' a", "a:  => added\\ more"),
            ("perl -pi -e 's/one/two/' a", "a: one => two"),
            ("git apply <<'E'\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n same\n-one\n+two\nE", "x: same one => same two"),
            (
                "python3 - <<'E'\np = 'a.py'\nold = '''one\nsame'''\nnew = ('two\\n'\n  \"same\") # it's\n\
                 open(p, 'w').write(open(p).read().replace(old, new).replace('x y', 'z z'))\nE",
                "a.py: one same x y => two same w z z",
            ),
        ] {
            assert_eq!(summary(script), [expected], "{script}");
        }
    }

    #[test]
    fn a_command_that_writes_no_text_of_its_own_gives_nothing() {
        for script in [
            "grep 'total = 1' a.py > found; sed -n 's/a/b/p' a.py; echo 'a > b' >&2",
            "git commit -m \"$(cat <<'EOF'\nfix > a.py\nEOF\n)\"",
            "python -c \"print('total = 1' in open('a.py').read())\"",
            "python -c \"sys.stdout.write(open('a.py').read() + 'total = 1')\"",
            "grep -q 'total = 1' a.py || echo 'total = 1' >> a.py",
            "cat a > b",
        ] {
            assert_eq!(summary(script), [""; 0], "{script}");
        }
    }

    #[test]
    fn any_text_is_survived() {
        let mut random = fastrand::Rng::with_seed(1);
        let parts = "sed -i |python |cat |echo |patch |write|s|/|a|é|'|\"|'''|\\|\n|<<|<|>|#| |(|,|=|+++ |\u{a0}";
        let parts = Vec::from_iter(parts.split('|'));
        for _ in 0..20_000 {
            let script = String::from_iter((0..12).map(|_| parts[random.usize(..parts.len())]));
            assert!(insertions(&script).iter().all(|it| it.new.len() <= script.len() + 1), "{script}");
        }
    }
}
