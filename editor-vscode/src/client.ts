// The language client. It is most of the bundle, so it is loaded only once a server is needed.

import * as vscode from "vscode";
import {
  ExecuteCommandRequest,
  type InitializeParams,
  LanguageClient,
  MessageType,
  type Middleware,
  ShowMessageNotification,
  type ShowMessageParams,
} from "vscode-languageclient/node";
import { showBesidePage } from "./page";
import { withoutLinks } from "./plainText";

export { State } from "vscode-languageclient/node";

const middleware: Middleware = {
  window: {
    showDocument: async (params, token, next) => (await showBesidePage(params)) ?? next(params, token),
  },
};

export class Client extends LanguageClient {
  constructor(program: string, version: string, outputChannel: vscode.LogOutputChannel) {
    super(
      "dlight",
      { command: program, args: ["lsp"] },
      {
        documentSelector: [{ scheme: "file" }],
        initializationOptions: () => ({ version, trusted: vscode.workspace.isTrusted }),
        outputChannel,
        middleware,
      },
    );
    this.onNotification(ShowMessageNotification.type, (message) => void this.show(message));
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

  /** A message may quote a compiler, whose whole output is in the log. */
  private async show({ type, message }: ShowMessageParams): Promise<void> {
    const text = withoutLinks(message);
    if (type === MessageType.Warning) await vscode.window.showWarningMessage(text);
    else if (type !== MessageType.Error) await vscode.window.showInformationMessage(text);
    else if (await vscode.window.showErrorMessage(text, "Show Output")) this.outputChannel.show(true);
  }
}
