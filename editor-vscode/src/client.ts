// The language client. It is most of the bundle, so it is loaded only once a server is needed.

import type * as vscode from "vscode";
import {
  ExecuteCommandRequest,
  type InitializeParams,
  LanguageClient,
  type Middleware,
} from "vscode-languageclient/node";
import { showBesidePage } from "./page";

export { State } from "vscode-languageclient/node";

const middleware: Middleware = {
  window: {
    showDocument: async (params, token, next) => (await showBesidePage(params)) ?? next(params, token),
  },
};

export class Client extends LanguageClient {
  constructor(program: string, folder: vscode.WorkspaceFolder, outputChannel: vscode.LogOutputChannel) {
    super(
      "dlight",
      { command: program, args: ["lsp"], options: { cwd: folder.uri.fsPath } },
      { documentSelector: [{ scheme: "file" }], workspaceFolder: folder, outputChannel, middleware },
    );
  }

  /** The extension registers the server's command names itself, so that they work before the server runs. */
  override registerFeature(feature: Parameters<LanguageClient["registerFeature"]>[0]): void {
    if (!("registrationType" in feature && feature.registrationType === ExecuteCommandRequest.type)) {
      super.registerFeature(feature);
    }
  }

  protected override fillInitializeParams(params: InitializeParams): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = { dlightClient: true, dlightTerminal: true };
    // The Stop button already shows a recording's progress.
    params.capabilities.window = { ...params.capabilities.window, workDoneProgress: false };
  }
}
