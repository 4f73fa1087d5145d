-- Compiles the library and `cc-history`.
local library = require("codecompanion-history.library")
local process = require("codecompanion-history.build.process")

local M = {}

M.NEEDS = "Rust 1.89 or newer and a C compiler"

---@return boolean
function M.is_installed()
  return vim.fn.executable("cargo") == 1
end

---RUSTFLAGS and CARGO_ENCODED_RUSTFLAGS override `.cargo/config.toml`, so its flag is added to them again: with a
---static C runtime, which is musl's default, Rust makes no shared library.
---@return table<string, string> environment
local function flags()
  local environment = {}
  for name, separator in pairs({ RUSTFLAGS = " ", CARGO_ENCODED_RUSTFLAGS = "\31" }) do
    -- `vim.env` reports an empty variable as unset, but cargo treats it as set.
    local value = vim.fn.environ()[name]
    if value then
      -- `+crt-static` would win over our `-crt-static`.
      value = value:gsub("%+crt%-static", "-crt-static")
      environment[name] = (value == "" and "" or value .. separator) .. "-Ctarget-feature=-crt-static"
    end
  end
  return environment
end

---Whether to strip; never on macOS (see `Cargo.toml`). It is set here because Cargo has no per-system profiles.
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
