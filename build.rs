//! Compiles the protos, without protoc.

use std::path::PathBuf;
use std::{env, fs};

const AS_JSON: &str = r#"#[derive(serde::Serialize, serde::Deserialize)] #[serde(rename_all = "camelCase")]"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto/placementhub");
    let mut files = Vec::new();
    for entry in fs::read_dir("proto/placementhub/v1")? {
        files.push(entry?.path());
    }
    files.retain(|file| file.extension().is_some_and(|extension| extension == "proto"));
    files.sort();

    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler.include_imports(true).include_source_info(true).open_files(files)?;
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"), compiler.encode_file_descriptor_set())?;
    tonic_prost_build::configure()
        .emit_rerun_if_changed(false)
        .btree_map(".")
        .message_attribute(".placementhub.v1.Assignment", AS_JSON)
        .message_attribute(".placementhub.v1.ExpansionRequest", AS_JSON)
        .codec_path("crate::grpc::codec::LeanCodec")
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
