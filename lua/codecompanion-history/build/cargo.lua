-- Compiles the library and `cc-history`.
local library = require("codecompanion-history.library")
local process = require("codecompanion-history.build.process")

local M = {}

M.NEEDS = "Rust 1.89 or newer and a C compiler"

---@return boolean
function M.is_installed()
  return vim.fn.executable("cargo") == 1
end

---Either variable replaces the flags in `.cargo/config.toml`. With a static C runtime, which is musl's default, Rust
---makes no shared library, and no build script can change that.
---@return table<string, string> environment
local function flags()
  local environment = {}
  for name, separator in pairs({ RUSTFLAGS = " ", CARGO_ENCODED_RUSTFLAGS = "\31" }) do
    -- To `vim.env` an empty variable is unset, and to cargo it is not.
    local value = vim.fn.environ()[name]
    if value then
      -- Where both signs are given, rustc takes the plus.
      value = value:gsub("%+crt%-static", "-crt-static")
      environment[name] = (value == "" and "" or value .. separator) .. "-Ctarget-feature=-crt-static"
    end
  end
  return environment
end

---Cargo has no profile for one system. `Cargo.toml` says why macOS is left out, whatever the user's own settings.
---@return string
local function strip()
  return jit.os == "OSX" and "false" or vim.env.CARGO_PROFILE_RELEASE_STRIP or "true"
end

---@type CCH.Build.Source
function M.build()
  local target = vim.fs.abspath(vim.env.CARGO_TARGET_DIR or library.root .. "/target")
  local command = { "cargo", "build", "--release", "--locked", "--target-dir", target }
  local environment = vim.tbl_extend("error", flags(), { CARGO_PROFILE_RELEASE_STRIP = strip() })
  process.run(command, { cwd = library.root, env = environment, reports = true })
  local prefix = library.suffix == ".dll" and "" or "lib"
  return {
    library = ("%s/release/%scodecompanion_history%s"):format(target, prefix, library.suffix),
    program = target .. "/release/" .. vim.fs.basename(library.program),
  }
end

return M
