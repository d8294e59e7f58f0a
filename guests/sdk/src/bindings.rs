//! Generated from the WIT. The hooks are generated apart from `base`, so that a plugin exports only its own world.
#![allow(clippy::all)]

pub mod base {
    wit_bindgen::generate!({
        inline: "package mews:sdk; world base { include mews:plugin/base@0.1.0; import mews:plugin/facts@0.1.0; }",
        path: "wit",
        world: "mews:sdk/base",
        generate_all,
        additional_derives: [PartialEq, Eq],
        pub_export_macro: true,
        export_macro_name: "export_base",
    });
}

macro_rules! hooks {
    ($module:ident, $export:tt, $world:tt, $wit:tt, { $($shared:tt)* }) => {
        pub mod $module {
            wit_bindgen::generate!({
                inline: $wit,
                path: "wit",
                world: $world,
                with: { $($shared)* },
                generate_all,
                additional_derives: [PartialEq, Eq],
                pub_export_macro: true,
                export_macro_name: $export,
            });
        }
    };
}

hooks!(policy, "export_policy_hooks", "mews:sdk/policy-hooks", "package mews:sdk; world policy-hooks {
    export mews:plugin/call-policy@0.1.0;
    export mews:plugin/call-filter@0.1.0;
    export mews:plugin/request-policy@0.1.0;
    export mews:plugin/server-policy@0.1.0;
    export mews:plugin/tool-policy@0.1.0;
}", {
    "mews:plugin/types@0.1.0": crate::bindings::base::mews::plugin::types,
    "mews:plugin/facts@0.1.0": crate::bindings::base::mews::plugin::facts,
});

hooks!(
    mask,
    "export_mask_hooks",
    "mews:sdk/mask-hooks",
    "package mews:sdk; world mask-hooks {
    export mews:plugin/masking@0.1.0;
}",
    {}
);

hooks!(catalog, "export_catalog_hooks", "mews:sdk/catalog-hooks", "package mews:sdk; world catalog-hooks {
    export mews:plugin/catalog-entries@0.1.0;
    export mews:plugin/catalog-wording@0.1.0;
    export mews:plugin/catalog-documents@0.1.0;
    export mews:plugin/catalog-launch@0.1.0;
    export mews:plugin/launch-rules@0.1.0;
}", {
    "mews:plugin/types@0.1.0": crate::bindings::base::mews::plugin::types,
    "mews:plugin/facts@0.1.0": crate::bindings::base::mews::plugin::facts,
});

hooks!(media, "export_media_hooks", "mews:sdk/media-hooks", "package mews:sdk; world media-hooks {
    export mews:plugin/media-mapping@0.1.0;
}", {
    "mews:plugin/types@0.1.0": crate::bindings::base::mews::plugin::types,
});

hooks!(server, "export_server_hooks", "mews:sdk/server-hooks", "package mews:sdk; world server-hooks {
    export mews:plugin/tools@0.1.0;
    export mews:plugin/resources@0.1.0;
    export mews:plugin/prompts@0.1.0;
}", {
    "mews:plugin/types@0.1.0": crate::bindings::base::mews::plugin::types,
});
