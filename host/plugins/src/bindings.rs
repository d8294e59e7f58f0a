//! Generated from the WIT: all four worlds as one, whose exports are looked up an interface at a time.

wasmtime::component::bindgen!({
    path: "wit",
    inline: "
        package mews:host;
        world every {
            include mews:plugin/policy@0.1.0;
            include mews:plugin/mask@0.1.0;
            include mews:plugin/catalog@0.1.0;
            include mews:plugin/server@0.1.0;
        }
    ",
    world: "mews:host/every",
    imports: { default: trappable },
    exports: { default: async },
    additional_derives: [PartialEq, Eq, serde::Serialize, serde::Deserialize, serde::Deserialize],
});
