# The globals that selene is to know: LuaJIT's, Neovim's, and those that the tests and benchmarks give their children.
base: lua51
globals:
  vim:
    any: true
  jit:
    any: true
  bit:
    any: true
  # selene's own definition insists on a message.
  assert:
    args:
      - type: any
      - type: "..."
        required: false
  io.stdin:
    any: true
  io.stderr:
    any: true
  io.stdout:
    any: true
  Probe:
    any: true
  Bench:
    any: true
