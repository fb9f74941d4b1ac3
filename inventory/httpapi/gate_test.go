package httpapi

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// listen serves on a real socket. stop ends that, and returns what Serve did.
func (a *api) listen() (address string, stop func() error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	a.must(err)
	ctx, cancel := context.WithCancel(a.t.Context())
	served := make(chan error, 1)
	go func() { served <- a.Serve(ctx, listener) }()
	return listener.Addr().String(), func() error {
		cancel()
		return <-served
	}
}

const setA = "PUT /v1/stock/a HTTP/1.1\r\nHost: localhost\r\nContent-Length: 13\r\n\r\n" + `{"on_hand":1}`

func (a *api) send(address, text string) net.Conn {
	conn, err := net.Dial("tcp", address)
	a.must(err)
	a.t.Cleanup(func() { conn.Close() })
	_, err = fmt.Fprint(conn, text)
	a.must(err)
	return conn
}

func (a *api) receive(conn net.Conn) (int, string) {
	a.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	a.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	a.must(err)
	return response.StatusCode, response.Header.Get("Retry-After") + string(body)
}

// blockedRequest sends a request, and returns once it waits for its product's lock.
func (a *api) blockedRequest(address string) (conn net.Conn, unblock func()) {
	outsider := a.locks.Locker(nil)
	a.t.Cleanup(func() { a.must(outsider.Close()) })
	lease, err := outsider.Acquire(a.t.Context(), "products/a")
	a.must(err)
	conn = a.send(address, setA)
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(time.Millisecond) {
		if entries, err := a.locker.Entries(a.t.Context(), "products/a"); len(entries) == 2 {
			return conn, func() { a.must(lease.Release(a.t.Context())) }
		} else if err != nil || time.Now().After(deadline) {
			a.t.Fatal("the request does not wait for the lock: ", err)
		}
	}
}

func TestTheExcessGets503AndNoBusyConnectionIsDropped(t *testing.T) {
	a := newAPI(t, Options{})
	a.maxConnections = 1
	address, stop := a.listen()
	busy, unblock := a.blockedRequest(address)
	time.Sleep(grace)
	if status, text := a.receive(a.send(address, setA)); status != 503 || !strings.HasPrefix(text, `1{`) || !strings.Contains(text, `"unavailable"`) {
		t.Errorf("got %d %s", status, text)
	}
	unblock()
	if status, text := a.receive(busy); status != 200 {
		t.Errorf("got %d %s", status, text)
	}
	a.must(stop())
}

func TestSlowAndIdleClientsGiveUpTheirPlaces(t *testing.T) {
	for name, sent := range map[string]string{"silent": "", "slow header": setA[:20], "slow body": setA[:len(setA)-1], "idle": setA} {
		t.Run(name, func(t *testing.T) {
			a := newAPI(t, Options{})
			a.maxConnections = 1
			address, stop := a.listen()
			slow := a.send(address, sent)
			for start := time.Now(); ; time.Sleep(grace / 4) {
				if status, _ := a.receive(a.send(address, setA)); status == 200 {
					break
				} else if time.Since(start) > readTimeout-grace {
					t.Fatalf("still %d", status)
				}
			}
			if status, _ := a.receive(slow); (status == 503) != (sent != setA) {
				t.Errorf("the slow client got %d", status)
			}
			_, _ = io.Copy(io.Discard, slow) // returns because the server has closed it
			a.must(stop())
		})
	}
}

func TestShutdownFinishesRequestsInProgress(t *testing.T) {
	a := newAPI(t, Options{})
	address, stop := a.listen()
	conn, unblock := a.blockedRequest(address)
	stopped := make(chan error)
	go func() { stopped <- stop() }()
	for probe, err := net.Dial("tcp", address); err == nil; probe, err = net.Dial("tcp", address) {
		probe.Close()
	}
	unblock()
	if status, text := a.receive(conn); status != 200 {
		t.Errorf("got %d %s", status, text)
	}
	a.must(<-stopped)
}
