//! Asks git about a folder. Without git, or outside a repository, every answer is empty.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use parking_lot::Mutex;
use process_control::{ChildExt, Control};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Result, files};

/// The start of the first commit, and the hashes of the remotes.
type Ids = (Option<String>, Vec<String>);

/// Caches each repository's ids, with the stamp of its config file. Finding a first commit walks the whole history.
static CACHED_IDS: Mutex<BTreeMap<PathBuf, (i64, Ids)>> = Mutex::new(BTreeMap::new());
/// The worktrees for which [`Checkout::if_quick`] is still waiting for git.
static PENDING: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Git is stopped after this long.
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// How long a save waits for git.
const SAVE_WAIT: Duration = Duration::from_secs(1);

/// What a save records about a worktree.
pub struct Checkout {
    /// See [`Repository::ids`].
    pub ids: Vec<String>,
    pub branch: Option<String>,
    /// See [`repository_name`].
    pub repository_name: Option<String>,
}

impl Checkout {
    /// None if git is slow, as in a huge repository. Git then runs on, and a later save gets its answer.
    pub fn if_quick(root: &Path) -> Option<Self> {
        if !PENDING.lock().insert(root.into()) {
            return None;
        }
        let ((answer, answered), asked) = (mpsc::channel(), root.to_owned());
        let ask = move || {
            let checkout = Self {
                ids: Repository::at(&asked).ids,
                branch: branch(&asked),
                repository_name: repository_name(&asked),
            };
            PENDING.lock().remove(&asked);
            answer.send(checkout)
        };
        std::thread::Builder::new().name("cch-git".into()).spawn(ask).map_err(|_| PENDING.lock().remove(root)).ok()?;
        answered.recv_timeout(SAVE_WAIT).ok()
    }
}

/// A repository, as seen from one of its worktrees.
#[derive(Debug, Clone, Default)]
pub struct Repository {
    /// The ids by which its clones are known: the first commit, and then the `remotes`.
    pub ids: Vec<String>,
    /// A hash of each remote's address.
    pub remotes: Vec<String>,
    pub worktrees: Vec<String>,
}

impl Repository {
    pub fn at(root: &Path) -> Self {
        let Some(own) = git_folder(root) else { return Self::default() };
        let shared = read_pointer(&own, "commondir", "").unwrap_or(own);
        let linked = files::list(&shared.join("worktrees")).unwrap_or_default().into_iter();
        let linked = linked.filter_map(|(name, _)| read_pointer(&shared.join("worktrees").join(name), "gitdir", ""));
        let dot_gits = linked.chain([shared.clone()]).filter(|path| path.ends_with(".git"));
        let worktrees = dot_gits.filter_map(|path| Some(path.parent()?.to_str()?.to_owned())).collect();
        let (first_commit, remotes) = ids(root, shared);
        Self { ids: first_commit.into_iter().chain(remotes.clone()).collect(), remotes, worktrees }
    }
}

fn ids(root: &Path, shared: PathBuf) -> Ids {
    let Ok(stamp) = fs::metadata(shared.join("config")).map(|file| files::stamp(&file)) else { return Ids::default() };
    if let Some((_, ids)) = CACHED_IDS.lock().get(&shared).filter(|(known, _)| *known == stamp) {
        return ids.clone();
    }
    let first = run(root, &["rev-list", "--max-parents=0", "--first-parent", "HEAD", "--"]);
    let hashes = remotes(root, true).into_iter().map(|address| format!("{:016x}", xxh3_64(address.as_bytes())));
    let ids: Ids = (first.as_ref().map(|commit| commit.chars().take(16).collect()), hashes.collect());
    // Do not cache a repository with no commit: it will soon have one.
    if first.is_some() {
        CACHED_IDS.lock().insert(shared, (stamp, ids.clone()));
    }
    ids
}

/// The remotes' addresses. One that is another checkout on this machine stands for that one's remotes, if it `follows`.
fn remotes(root: &Path, follows: bool) -> BTreeSet<String> {
    let listed = run(root, &["config", "--get-regexp", r"^remote\..*\.url$"]).unwrap_or_default();
    let addresses = |url: &str| {
        let local = root.join(url.strip_prefix("file://").unwrap_or(url));
        match (address(url), dunce::canonicalize(&local).unwrap_or(local)) {
            (Some(address), _) => BTreeSet::from([address]),
            (_, bare) if bare.join("objects").is_dir() && !bare.ends_with(".git") => {
                [bare.to_string_lossy().into()].into()
            }
            (_, checkout) if follows => remotes(
                if checkout.ends_with(".git") { checkout.parent().unwrap_or(&checkout) } else { &checkout },
                false,
            ),
            _ => BTreeSet::new(),
        }
    };
    listed.lines().filter_map(|line| line.split_once(".url ")).flat_map(|(_, url)| addresses(url.trim())).collect()
}

/// A remote's host and path, the same over SSH and HTTPS and without any password; none for a local folder.
pub fn address(url: &str) -> Option<String> {
    let (host, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => url.split_once(':').filter(|(host, _)| host.len() > 1 && !host.contains('/'))?,
    };
    let host = host.rsplit('@').next()?.split(':').next().filter(|host| !host.is_empty())?;
    Some(format!("{host}/{}", path.trim_matches('/').trim_end_matches(".git")).to_lowercase())
}

fn branch(root: &Path) -> Option<String> {
    let head = files::read_text(&git_folder(root)?.join("HEAD")).ok()??;
    match head.trim().strip_prefix("ref: refs/heads/")? {
        // `HEAD` says this when the refs are kept in a reftable.
        ".invalid" => run(root, &["branch", "--show-current"]).map(|name| name.trim().into()),
        name => Some(name.into()),
    }
}

/// Whether git ignores the file `name` of the worktree at `root`.
pub fn ignores(root: &Path, name: &str) -> bool {
    // This command refuses literal paths, so `./` keeps a colon from being taken for magic.
    run(root, &["--no-literal-pathspecs", "check-ignore", "--quiet", &format!("./{name}")]).is_some()
}

/// Git's folder for the worktree at `root`, and the one that all worktrees share.
pub fn folders(root: &Path) -> Option<[PathBuf; 2]> {
    let own = git_folder(root)?;
    Some([own.clone(), read_pointer(&own, "commondir", "").unwrap_or(own)])
}

/// If `root` is a linked worktree, the name of the main one, or of the bare repository.
pub fn repository_name(root: &Path) -> Option<String> {
    let [_, shared] = folders(root).filter(|[own, shared]| own != shared)?;
    let mut names = shared.iter().rev().map(|name| name.to_string_lossy());
    names.find(|name| !matches!(&**name, ".git" | ".bare")).map(|name| name.trim_end_matches(".git").into())
}

fn git_folder(root: &Path) -> Option<PathBuf> {
    let folder = dunce::canonicalize(root.join(".git")).ok()?;
    if folder.is_dir() { Some(folder) } else { read_pointer(root, ".git", "gitdir: ") }
}

/// Reads the path in one of git's pointer files, such as `commondir`.
fn read_pointer(folder: &Path, file: &str, prefix: &str) -> Option<PathBuf> {
    let text = files::read_text(&folder.join(file)).ok()??;
    dunce::canonicalize(folder.join(text.trim().strip_prefix(prefix)?)).ok()
}

/// A git command for the worktree at `root`, whichever other one the environment or a parent folder may name.
pub fn command(root: &Path, arguments: &[&str]) -> Command {
    let mut git = Command::new("git");
    git.current_dir(root).args(["--git-dir=.git", "--literal-pathspecs", "-c", "core.fsmonitor=false"]).args(arguments);
    for variable in ["GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE"] {
        git.env_remove(variable);
    }
    git.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_NO_LAZY_FETCH", "1").stdin(Stdio::null()).stderr(Stdio::null());
    git
}

/// What git prints, if it succeeds.
pub fn run(root: &Path, arguments: &[&str]) -> Option<String> {
    output(&mut command(root, arguments))
}

/// What a [`command`] prints, if it succeeds within the time limit.
pub fn output(git: &mut Command) -> Option<String> {
    checked(git).ok().map(|printed| String::from_utf8_lossy(&printed).into_owned())
}

/// What a [`command`] prints, or else why it has failed.
pub fn checked(git: &mut Command) -> Result<Vec<u8>> {
    let failed = |cause: &dyn std::fmt::Display| Error::Refused(format!("git has failed: {cause}"));
    let child = git.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(|error| failed(&error))?;
    let waited = child.controlled_with_output().time_limit(TIME_LIMIT).terminate_for_timeout().wait();
    let output = waited.map_err(|error| failed(&error))?.ok_or_else(|| failed(&"it took over a minute"))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    Err(complaint.lines().last().map_or_else(|| failed(&output.status), |cause| failed(&cause)))
}

/// A path as git prints it, without the quotes and escapes that it puts round one with unusual characters.
pub fn unquoted(path: &str) -> String {
    let unescaped = |part: &str| part.replace("\\\"", "\"").replace("\\t", "\t").replace("\\n", "\n");
    let quoted = path.strip_prefix('"').and_then(|path| path.strip_suffix('"'));
    quoted.map_or(path.into(), |path| Vec::from_iter(path.split("\\\\").map(unescaped)).join("\\"))
}
