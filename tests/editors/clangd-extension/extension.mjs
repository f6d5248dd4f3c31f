import { commands } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

export function activate() {
  const server = { command: "clangd-19", args: ["--log=error"] };
  const client = new LanguageClient("clangd", server, { documentSelector: ["c"] });
  commands.registerCommand("clangd.start", () => client.start());
}
