package servers

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"time"
)

// Systems give outgoing connections ports from 32768 up, so none of them can take one of these.
const firstPort, portCount = 12000, 20000

// Port is a loopback TCP port that no other user of this package, in any process, will be given.
type Port struct {
	Number int
	// claim is the UDP port of the same number: a lock that the system frees when we die, and that
	// lasts while the server is down between restarts.
	claim net.PacketConn
}

// ReservePort finds a free port and keeps it until Release.
func ReservePort() (*Port, error) {
	var config net.ListenConfig
	var err error
	for range 100 {
		port := &Port{Number: firstPort + rand.IntN(portCount)}
		if port.claim, err = config.ListenPacket(context.Background(), "udp", port.Addr()); err != nil {
			continue
		}
		var probe net.Listener
		if probe, err = config.Listen(context.Background(), "tcp", port.Addr()); err == nil {
			return port, probe.Close()
		}
		port.Release()
	}
	return nil, fmt.Errorf("no free port: %w", err)
}

// Addr is the port with its host.
func (p *Port) Addr() string { return "127.0.0.1:" + p.String() }

// String is the port's number.
func (p *Port) String() string { return strconv.Itoa(p.Number) }

// Release gives the port up.
func (p *Port) Release() { _ = p.claim.Close() }

func dial(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(2 * time.Second))
}

// Accepts returns nil if the server accepts connections. It suits [Command.Ready].
func (p *Process) Accepts(ctx context.Context) error {
	conn, err := dial(ctx, p.Addr())
	if err != nil {
		return err
	}
	return conn.Close()
}

// exchange sends a request and reads until the server closes the connection.
func exchange(ctx context.Context, addr, request string) (string, error) {
	conn, err := dial(ctx, addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, request); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(conn)
	return string(reply), err
}
