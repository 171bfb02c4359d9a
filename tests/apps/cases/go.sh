#!/bin/bash
# go build and go test, with a server on loopback and a goroutine that only a signal can preempt.
cat >main.go <<'EOF'
package main

func main() { println("built") }
EOF
cat >main_test.go <<'EOF'
package main

import (
	"io"
	"net"
	"runtime"
	"testing"
)

func TestEcho(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		peer, _ := listener.Accept()
		io.Copy(peer, peer)
		peer.Close()
	}()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	io.WriteString(client, "hello")
	client.(*net.TCPConn).CloseWrite()
	if reply, err := io.ReadAll(client); string(reply) != "hello" {
		t.Fatal(reply, err)
	}
}

func TestPreemption(t *testing.T) {
	started := make(chan bool)
	go func() {
		close(started)
		for {
		}
	}()
	<-started
	runtime.GC()
}
EOF
go mod init example
go build
[[ $(./example 2>&1) == built ]]
go test
