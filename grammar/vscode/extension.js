const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const command = workspace.getConfiguration("touchstone").get("command");
  client = new LanguageClient(
    "touchstone",
    "Touchstone",
    { command, args: ["lsp"] },
    { documentSelector: [{ language: "touchstone" }] },
  );
  return client.start();
};

exports.deactivate = () => client?.stop();
