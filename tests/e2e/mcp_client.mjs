// node mcp_client.mjs SCENARIO SERVER-COMMAND...
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [scenario, command, ...args] = process.argv.slice(2);
const client = new Client({ name: "picket-tests", version: "1" });

async function call(name, input, options) {
  const result = await client.callTool({ name, arguments: input }, undefined, options);
  return { ...result.structuredContent, failed: result.isError, text: result.content[0].text };
}

async function succeeds(name, input = {}) {
  const result = await call(name, input);
  assert.equal(result.failed, false, `${name}: ${result.text}`);
  return result;
}

async function fails(name, input, explanation) {
  const result = await call(name, input);
  assert.equal(result.failed, true, `${name}: ${result.text}`);
  assert.match(result.text, explanation);
  return result;
}

async function eventually(command) {
  while ((await call("run", { command })).failed) await sleep(50);
}

const app = (greeting) => `
from http.server import BaseHTTPRequestHandler, HTTPServer
GREETING = b"${greeting}"
class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(GREETING)
if __name__ == "__main__":
    HTTPServer(("127.0.0.1", 8000), Page).serve_forever()
`;

const scenarios = {
  async task() {
    const { tools } = await client.listTools();
    assert.deepEqual(tools.map((tool) => tool.name).sort(), [
      "diff", "list_files", "publish_port", "read_file", "reset", "run", "write_file",
    ]);
    await succeeds("write_file", { path: "stray", content: "" });
    await succeeds("reset");
    assert.match((await succeeds("diff")).text, /no changes/);

    const test = { command: "python3 -B -m tests.greeting" };
    await succeeds("write_file", { path: "app.py", content: app("helo") });
    await succeeds("write_file", {
      path: "tests/greeting.py",
      content: 'import app\nassert app.GREETING == b"hello"\n',
    });
    assert.equal((await fails("run", test, /AssertionError/)).exit_code, 1);
    const source = (await succeeds("read_file", { path: "app.py" })).text;
    await succeeds("write_file", { path: "app.py", content: source.replace("helo", "hello") });
    await succeeds("run", test);
    assert.match((await succeeds("list_files", { depth: 2 })).text, /^tests\/greeting.py/m);

    await succeeds("run", { command: "python3 -B app.py", background: true });
    await eventually("grep -q :1F40 /proc/net/tcp");
    const { url } = await succeeds("publish_port", { port: 8000 });
    assert.equal(await (await fetch(url)).text(), "hello");
    assert.match((await succeeds("diff")).text, /^\+GREETING = b"hello"$/m);
  },

  async failures() {
    await succeeds("run", { command: "echo mark >/tmp/mark" });
    await Promise.all([
      fails("run", { command: "sleep 999", timeout_seconds: 1 }, /timed out/),
      fails("run", { command: "yes", timeout_seconds: 1 }, /bytes left out[^]*timed out/),
      fails("run", { command: "no-such-program" }, /not found[^]*exit code 127/),
      fails("run", { command: 7 }, /"command" to be of type string/),
      fails("run", { command: "true", network: true }, /no argument "network"/),
      fails("read_file", { path: "missing" }, /No such file/),
      fails("write_file", { path: "/usr/file", content: "" }, /Read-only/),
      fails("diff", {}, /no overlay/),
      succeeds("run", { command: "python3 -c 'import no_such_server'", background: true }),
      fails("publish_port", { port: 8000 }, /nothing in the sandbox listens on port 8000/),
    ]);
    await fails("run", { command: `python3 -c '[b"x" * 2**20 * n for n in [8] * 99]'` }, /memory limit/);

    const abort = new AbortController();
    const hung = call("run", { command: "setsid sleep 987 & wait" }, { signal: abort.signal });
    await eventually("grep -qsx '98[7]' -z /proc/[0-9]*/cmdline");
    abort.abort();
    await assert.rejects(hung);
    await eventually("! cat /proc/[0-9]*/cmdline | grep -qzx '98[7]'");
    assert.equal((await succeeds("read_file", { path: "/tmp/mark" })).text, "mark\n");
  },
};

await client.connect(new StdioClientTransport({ command, args, env: process.env }));
try {
  await scenarios[scenario]();
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await client.close();
}
