//! What the client and the server can do.

use lsp_types::*;

use super::lines::Encoding;
use super::{checks, tokens};

/// The optional parts of the protocol that the client has.
#[derive(Clone, Copy, Default)]
pub struct Abilities {
    pub encoding: Encoding,
    pub has_markdown: bool,
    pub nests_symbols: bool,
    pub has_related_information: bool,
    pub has_action_literals: bool,
    pub refreshes_lenses: bool,
    pub refreshes_tokens: bool,
    pub shows_progress: bool,
}

impl Abilities {
    pub fn of(client: &ClientCapabilities) -> Abilities {
        let documents = client.text_document.clone().unwrap_or_default();
        let workspace = client.workspace.clone().unwrap_or_default();
        let encodings = client.general.iter().flat_map(|general| &general.position_encodings);
        let formats = documents.hover.and_then(|it| it.content_format).unwrap_or_default();
        let is_on = |flag: Option<bool>| flag == Some(true);
        Abilities {
            encoding: encodings.flatten().find_map(Encoding::named).unwrap_or_default(),
            has_markdown: formats.contains(&MarkupKind::Markdown),
            nests_symbols: is_on(
                documents.document_symbol.and_then(|it| it.hierarchical_document_symbol_support),
            ),
            has_related_information: is_on(
                documents.publish_diagnostics.and_then(|it| it.related_information),
            ),
            has_action_literals: documents
                .code_action
                .is_some_and(|it| it.code_action_literal_support.is_some()),
            refreshes_lenses: is_on(workspace.code_lens.and_then(|it| it.refresh_support)),
            refreshes_tokens: is_on(workspace.semantic_tokens.and_then(|it| it.refresh_support)),
            shows_progress: is_on(client.window.as_ref().and_then(|it| it.work_done_progress)),
        }
    }
}

pub fn announcement(encoding: Encoding) -> InitializeResult {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::INCREMENTAL),
        save: Some(TextDocumentSyncSaveOptions::Supported(true)),
        ..Default::default()
    };
    let tokens = SemanticTokensOptions {
        legend: tokens::legend(),
        range: Some(true),
        full: Some(SemanticTokensFullOptions::Bool(true)),
        ..Default::default()
    };
    let folders = WorkspaceFoldersServerCapabilities {
        supported: Some(true),
        change_notifications: Some(OneOf::Left(true)),
    };
    let capabilities = ServerCapabilities {
        position_encoding: Some(encoding.name()),
        text_document_sync: Some(sync.into()),
        hover_provider: Some(true.into()),
        definition_provider: Some(OneOf::Left(true)),
        references_provider: Some(OneOf::Left(true)),
        document_highlight_provider: Some(OneOf::Left(true)),
        rename_provider: Some(OneOf::Right(RenameOptions {
            prepare_provider: Some(true),
            work_done_progress_options: Default::default(),
        })),
        document_symbol_provider: Some(OneOf::Left(true)),
        workspace_symbol_provider: Some(OneOf::Left(true)),
        completion_provider: Some(CompletionOptions {
            trigger_characters: Some(vec![":".to_owned()]),
            ..Default::default()
        }),
        semantic_tokens_provider: Some(tokens.into()),
        code_lens_provider: Some(CodeLensOptions { resolve_provider: Some(false) }),
        code_action_provider: Some(true.into()),
        execute_command_provider: Some(ExecuteCommandOptions {
            commands: vec![checks::CHECK.to_owned(), checks::CANCEL.to_owned()],
            ..Default::default()
        }),
        workspace: Some(WorkspaceServerCapabilities {
            workspace_folders: Some(folders),
            file_operations: None,
        }),
        ..Default::default()
    };
    let version = Some(env!("CARGO_PKG_VERSION").to_owned());
    InitializeResult { capabilities, server_info: Some(ServerInfo { name: "cspcheck".to_owned(), version }) }
}
