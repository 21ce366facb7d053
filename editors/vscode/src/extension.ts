import { commands, type ExtensionContext, window, workspace } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;

async function start(): Promise<void> {
  const settings = workspace.getConfiguration("cspcheck");
  const command = settings.get<string>("path", "cspcheck");
  const args = ["lsp", ...settings.get<string[]>("arguments", [])];
  const documentSelector = ["cspm", "occam"].flatMap((language) =>
    ["file", "untitled"].map((scheme) => ({ language, scheme })),
  );
  client = new LanguageClient("cspcheck", "cspcheck", { command, args }, { documentSelector });
  try {
    await client.start();
  } catch {
    void window.showErrorMessage(`Could not run "${command} lsp". Install cspcheck, or set cspcheck.path.`);
  }
}

async function restart(): Promise<void> {
  await deactivate();
  await start();
}

export async function activate(context: ExtensionContext): Promise<void> {
  context.subscriptions.push(
    commands.registerCommand("cspcheck.restart", restart),
    workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("cspcheck")) {
        await restart();
      }
    }),
  );
  await start();
}

export async function deactivate(): Promise<void> {
  if (client?.isRunning()) {
    await client.dispose();
  }
}
