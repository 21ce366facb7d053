// Runs the grammar in the engine that VS Code uses.

import { deepStrictEqual, ok } from "node:assert";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { createOnigScanner, createOnigString, loadWASM } from "vscode-oniguruma";
import { INITIAL, parseRawGrammar, Registry } from "vscode-textmate";

const GRAMMAR = "syntaxes/cspm.tmLanguage.json";

const engine = loadWASM(readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm")));
const registry = new Registry({
  onigLib: engine.then(() => ({ createOnigScanner, createOnigString })),
  loadGrammar: () => Promise.resolve(parseRawGrammar(readFileSync(GRAMMAR, "utf8"), GRAMMAR)),
});

/** The pieces of the line whose innermost scope starts like this. */
async function pieces(line: string, scope: string): Promise<string[]> {
  const grammar = await registry.loadGrammar("source.cspm");
  ok(grammar);
  const { tokens } = grammar.tokenizeLine(line, INITIAL);
  const wanted = tokens.filter((token) => token.scopes.at(-1)?.startsWith(scope));
  return wanted.map((token) => line.slice(token.startIndex, token.endIndex));
}

void test("block comments nest", async () => {
  deepStrictEqual(await pieces("a {- b {- c -} d -} e -- f", "variable"), ["a", "e"]);
});

void test("a prime is not a quote", async () => {
  deepStrictEqual(await pieces("f(x',y') = 'c'", "string"), ["'c'"]);
});

void test("keywords are whole words", async () => {
  deepStrictEqual(await pieces("if iffy then let' else outlet", "keyword.control"), ["if", "then", "else"]);
});

void test("refinements and properties stand out", async () => {
  const line = "assert P [FD= Q :[partial order reduce [fast]] [] R";
  deepStrictEqual(await pieces(line, "keyword.other"), ["[FD=", ":[partial order reduce [fast]]"]);
});
