// The servers that a sandbox talks to in the tests of secrets, approvals and the audit log:
// HTTP on 8080 and 8081, HTTPS on 8443, and a CONNECT proxy on 3128 that leads only to 8443.
// Each request is added to the file "seen" as a line: port, method, path, credentials.
'use strict';
const crypto = require('crypto');
const fs = require('fs');
const http = require('http');
const http2 = require('http2');
const net = require('net');
const zlib = require('zlib');

function credentials(request) {
  const value = request.headers.authorization || request.headers['x-api-key'] || 'none';
  return value.startsWith('Basic ') ? atob(value.slice(6)) : value;
}

function note(request) {
  const { method, url, socket } = request;
  fs.appendFileSync('seen', `${socket.localPort} ${method} ${url} ${credentials(request)}\n`);
}

async function trickle(response, text) {
  for (const letter of text) {
    response.write(letter);
    await new Promise((resume) => setTimeout(resume, 2));
  }
  response.end();
}

let listener;
const routes = {
  '/echo': (request, response) => {
    response.setHeader('X-Echo', request.headers.authorization || '');
    response.end(`got ${credentials(request)}\n`);
  },
  '/trickle': (request, response) => trickle(response, `got ${credentials(request)}\n`),
  '/events': (request, response) => (listener = response).write('data: first\n\n'),
  '/finish': (request, response) => response.end(void listener.end('data: last\n\n')),
  '/digest': (request, response) =>
    request.pipe(crypto.createHash('sha256').setEncoding('hex')).pipe(response),
  '/large': (request, response) => response.end(Buffer.alloc(8 << 20, 'picket')),
  '/version': (request, response) => response.end(request.httpVersion),
  '/elsewhere': (request, response) =>
    response.writeHead(302, { Location: 'http://localhost:8081/echo' }).end(),
  '/zipped': (request, response) =>
    response.writeHead(200, { 'Content-Encoding': 'gzip' }).end(zlib.gzipSync(credentials(request))),
  '/repository/info/refs': (request, response) =>
    request.headers.authorization
      ? response.end(`${'a'.repeat(40)}\trefs/heads/main\n`)
      : response.writeHead(401, { 'WWW-Authenticate': 'Basic realm="git"' }).end(),
};

function serve(request, response) {
  note(request);
  (routes[request.url.split('?')[0]] || routes['/echo'])(request, response);
}

// Answers the first WebSocket frame with one that holds the credentials.
function upgrade(request, socket) {
  const text = `got ${credentials(request)} as`;
  note(request);
  socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n');
  socket.once('data', () => socket.write(Buffer.concat([Buffer.of(0x81, text.length), Buffer.from(text)])));
  socket.on('error', () => {});
}

function tunnel(request, socket) {
  const given = atob((request.headers['proxy-authorization'] || '').slice(6));
  fs.appendFileSync('seen', `3128 CONNECT ${request.url} ${given}\n`);
  socket.write('HTTP/1.1 200 OK\r\n\r\n');
  socket.on('error', () => {}).pipe(net.connect(8443, '127.0.0.1').on('error', () => {})).pipe(socket);
}

const keys = { key: fs.readFileSync('server.key'), cert: fs.readFileSync('server.pem') };
const servers = [
  [8080, http.createServer(serve).on('upgrade', upgrade)],
  [8081, http.createServer(serve)],
  [8443, http2.createSecureServer({ ...keys, allowHTTP1: true }, serve)],
  [3128, http.createServer().on('connect', tunnel)],
];
Promise.all(servers.map(([port, server]) => new Promise((done) => server.listen(port, '127.0.0.1', done))))
  .then(() => fs.writeFileSync('seen', ''));
