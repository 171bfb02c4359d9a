#!/bin/bash
# A script paints a local page, and the screenshot must have its colour.
echo "<body><script>document.body.style.background = 'rgb(' + 3 * 4 + ', 200, 99)'</script>" >page.html
chromium --headless --no-sandbox --disable-gpu --window-size=320,240 --screenshot=page.png \
	file:///work/page.html
python3 - <<'EOF'
import struct
import zlib

data = open("page.png", "rb").read()
assert data.startswith(b"\x89PNG") and struct.unpack_from(">II", data, 16) == (320, 240)
at, pixels = 8, b""
while at < len(data):
    size, kind = struct.unpack_from(">I4s", data, at)
    pixels += data[at + 8:at + 8 + size] if kind == b"IDAT" else b""
    at += size + 12
# Every filter but averaging leaves the first pixel as it is.
assert tuple(zlib.decompress(pixels)[1:4]) == (12, 200, 99)
EOF
