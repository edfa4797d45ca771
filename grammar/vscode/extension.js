const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const command = workspace.getConfiguration("touchstone").get("command");
  client = new LanguageClient(
    "touchstone",
    "Touchstone",
    { command, args: ["lsp"] },
    // Other schemes, such as the old side of a diff, have no folder in which to find imports and data.
    { documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "touchstone" })) },
  );
  return client.start();
};

exports.deactivate = () => client?.stop();
