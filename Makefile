# Each target fetches what it needs: see scripts/setup.

.PHONY: build test lint format demo

build:
	@scripts/nvim --clean -l build.lua

test:
	@scripts/test

lint:
	@scripts/lint

format:
	@scripts/lint --fix

demo: build
	@scripts/setup plugins
	@scripts/nvim --clean -l scripts/demo.lua
