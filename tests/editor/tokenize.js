// Reads a JSON list of texts, and prints for each its [start, end, scopes] as VS Code's own tokenizer sees them.
const fs = require("fs");
const textmate = require("vscode-textmate");
const oniguruma = require("vscode-oniguruma");

async function main(path) {
  await oniguruma.loadWASM(fs.readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm")));
  const registry = new textmate.Registry({
    onigLib: Promise.resolve(oniguruma),
    loadGrammar: async () => textmate.parseRawGrammar(fs.readFileSync(path, "utf8"), path),
  });
  const grammar = await registry.loadGrammar("source.touchstone");
  const results = JSON.parse(fs.readFileSync(0, "utf8")).map((text) => {
    let state = textmate.INITIAL;
    let offset = 0;
    return text.split("\n").flatMap((line) => {
      const { tokens, ruleStack } = grammar.tokenizeLine(line, state);
      const start = offset;
      const at = (index) => start + [...line.slice(0, index)].length;
      state = ruleStack;
      offset = at(line.length) + 1;
      return tokens.map((token) => [at(token.startIndex), at(token.endIndex), token.scopes.slice(1)]);
    });
  });
  process.stdout.write(JSON.stringify(results));
}

main(process.argv[2]);
