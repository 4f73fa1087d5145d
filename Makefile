# Each target fetches what it needs: see scripts/setup.

.PHONY: build test lint format demo bench dist

build:
	@CODECOMPANION_HISTORY_COMPILE=1 scripts/nvim --clean -l build.lua

# CCH_MATRIX=1 runs every case on each host and Neovim, whatever its scope.
test:
	@scripts/test

lint:
	@scripts/lint

format:
	@scripts/lint --fix

demo: build
	@scripts/setup plugins
	@scripts/nvim --clean -l scripts/demo.lua

# SIZES="1000 100000" measures other stores than those of 100, 1,000 and 10,000 chats.
bench: build
	@scripts/setup plugins tools
	@scripts/nvim --clean -l bench/run.lua $(SIZES)

dist:
	@scripts/dist
