WASM := wasm32-unknown-unknown

.PHONY: build
build:
	@test -d "$$(rustc --print target-libdir --target $(WASM))" || rustup target add $(WASM)
	cargo build --release --target $(WASM) --target-dir target
	cp target/$(WASM)/release/plugin.wasm plugin-name.wasm
