package faultnet_test

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/holdfast-go/holdfast/internal/faultnet"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type link struct {
	*faultnet.Proxy
	t        *testing.T
	listener net.Listener
}

func newLink(t *testing.T) link {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	proxy, err := faultnet.Listen(listener.Addr().String())
	must(t, err)
	t.Cleanup(func() {
		proxy.Close()
		listener.Close()
	})
	return link{proxy, t, listener}
}

func (l link) connect() (client, server net.Conn) {
	client, err := net.Dial("tcp", l.Addr())
	must(l.t, err)
	server, err = l.listener.Accept()
	must(l.t, err)
	l.t.Cleanup(func() {
		client.Close()
		server.Close()
	})
	return client, server
}

func (l link) send(conn net.Conn, text string) {
	_, err := io.WriteString(conn, text)
	must(l.t, err)
}

func (l link) receives(conn net.Conn, want string) {
	l.t.Helper()
	must(l.t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		l.t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func (l link) silent(conn net.Conn) {
	l.t.Helper()
	must(l.t, conn.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	if n, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		l.t.Fatalf("read %d bytes, %v; want silence", n, err)
	}
}

func (l link) ends(conn net.Conn) {
	l.t.Helper()
	must(l.t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
	if n, err := conn.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		l.t.Fatalf("read %d bytes, %v; want the end", n, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestHeldBytesAndCloseArriveAfterHeal(t *testing.T) {
	l := newLink(t)
	l.Hold(faultnet.Requests)
	client, server := l.connect()
	l.send(server, "passes")
	l.receives(client, "passes")
	l.send(client, "late")
	client.Close()
	l.silent(server)
	l.Heal()
	l.receives(server, "late")
	l.ends(server)
}

func TestReleaseOpensOneDirection(t *testing.T) {
	l := newLink(t)
	client, server := l.connect()
	l.Hold(faultnet.Both)
	l.send(client, "request")
	l.send(server, "reply")
	l.Release(faultnet.Replies)
	l.receives(client, "reply")
	l.silent(server)
}

func TestHealResetsOnlyConnectionsThatLostBytes(t *testing.T) {
	l := newLink(t)
	client, server := l.connect()
	idleClient, idleServer := l.connect()
	l.Drop(faultnet.Replies)
	l.send(server, "lost")
	l.silent(client)
	l.Heal()
	l.ends(client)
	l.ends(server)
	l.send(idleServer, "whole")
	l.receives(idleClient, "whole")
}

func TestDelay(t *testing.T) {
	l := newLink(t)
	client, server := l.connect()
	l.Delay(50 * time.Millisecond)
	start := time.Now()
	l.send(client, "slow")
	l.receives(server, "slow")
	if took := time.Since(start); took < 50*time.Millisecond {
		t.Fatalf("arrived after %s", took)
	}
}

func TestRefuseCutsOldAndNewConnectionsUntilHeal(t *testing.T) {
	l := newLink(t)
	client, server := l.connect()
	l.Refuse()
	l.ends(client)
	l.ends(server)
	if refused, err := net.Dial("tcp", l.Addr()); err == nil {
		defer refused.Close()
		l.ends(refused)
	}
	l.Heal()
	client, server = l.connect()
	l.send(client, "back")
	l.receives(server, "back")
	l.Reset()
	l.ends(client)
}
