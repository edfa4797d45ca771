const { execFile } = require("node:child_process");
const { homedir } = require("node:os");
const { promisify } = require("node:util");
const { commands, window, workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;
let latest = Promise.resolve();

/** One at a time, so that no server is left behind. The client reports its own failures. */
const inTurn = (step) => (latest = latest.then(step).catch(console.error));
const restart = () => inTurn(() => stop().finally(start));

async function stop() {
  const old = client;
  client = undefined;
  await old?.dispose();
}

async function start() {
  const command = workspace.getConfiguration("touchstone").get("command") || "touchstone";
  // A relative command, even from the user's own settings, must not find a program in a folder that is not trusted.
  const options = { cwd: (workspace.isTrusted && workspace.workspaceFolders?.[0]?.uri.fsPath) || homedir() };
  try {
    await promisify(execFile)(command, ["--version"], options);
  } catch (error) {
    explain(command, error);
    return;
  }
  client = new LanguageClient(
    "touchstone",
    "Touchstone",
    { command, args: ["lsp"], options },
    // Other schemes, such as the old side of a diff, have no folder in which to find imports and data.
    { documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "touchstone" })) },
  );
  await client.start();
}

async function explain(command, error) {
  const cause = error.code === "ENOENT" ? "was not found" : `did not run (${(error.stderr || error.message).trim()})`;
  const message =
    `"${command}" ${cause}. Run "uv tool install ." in your clone of Touchstone, ` +
    "or set touchstone.command to the program's path, such as .venv/bin/touchstone." +
    (workspace.isTrusted ? "" : " To use this folder's settings or a relative path, trust the folder.");
  const choice = await window.showErrorMessage(message, "Open Settings", "Try Again");
  if (choice === "Open Settings") commands.executeCommand("workbench.action.openSettings", "touchstone.command");
  if (choice === "Try Again") restart();
}

exports.activate = ({ subscriptions }) => {
  subscriptions.push(
    commands.registerCommand("touchstone.restart", restart),
    workspace.onDidGrantWorkspaceTrust(restart),
    workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("touchstone.command") && restart()),
  );
  return restart();
};

exports.deactivate = () => inTurn(stop);
