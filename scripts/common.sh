# Sourced by the other scripts: where the checkout and the fetched dependencies are.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export CCH_DEPS=${CCH_DEPS:-$HOME/.cache/cch-deps}
export PATH=$PATH:$CCH_DEPS/tools/bin

has() {
  command -v "$1" >/dev/null
}

has_recent_nvim() {
  has nvim && nvim --clean --headless -c 'execute has("nvim-0.11") ? "quit" : "cquit"' </dev/null >/dev/null 2>&1
}
