package faults

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast-go/holdfast/internal/await"
	"github.com/holdfast-go/holdfast/inventory"
)

const memoryLimitMiB = 150

// TestOverload is not parallel, because it takes all the processors that there are.
func TestOverload(t *testing.T) {
	r, locks := newRound(t, *seed), loneZooKeeper(t)
	server := r.startServers(serve(t), postgres(t), locks)[0]
	server.stock(t, "hot", "other")
	defer sellWidely(t, server)()
	t.Run("ten thousand buyers", func(t *testing.T) { stampede(t, server, lockFromOutside(t, locks, "hot")) })
	t.Run("slow and idle clients", func(t *testing.T) { loiter(t, server) })
	t.Run("a crowd for the largest orders", func(t *testing.T) { crowdLargeOrders(t, server) })
	r.judge(server.running())
}

// sellWidely has the server keep as many locks as it will, until stop is called.
func sellWidely(t *testing.T, server *stockServer) (stop func()) {
	var carts [10][]string
	for i := range carts {
		carts[i] = stockLargestCart(t, server, fmt.Sprint("wide-", i, "-%06d"))
		server.insist(t, cart(fmt.Sprint("wide-", i), carts[i]...))
	}
	ctx, cancel := context.WithCancel(t.Context())
	var selling sync.WaitGroup
	selling.Go(func() {
		for i := 0; await.Sleep(ctx, 250*time.Millisecond) == nil; i++ {
			// An overloaded server turns some away.
			_, _ = call(ctx, server.Addr(), http.MethodPost, "/v1/orders", cart(fmt.Sprint("again-", i), carts[i%len(carts)]...), nil)
		}
	})
	return func() {
		cancel()
		selling.Wait()
	}
}

// stockLargestCart creates as many products as an order may have.
func stockLargestCart(t *testing.T, server *stockServer, skuFormat string) (skus []string) {
	var changes []object
	for i := range inventory.MaxItems {
		skus = append(skus, fmt.Sprintf(skuFormat, i))
		changes = append(changes, object{"sku": skus[i], "on_hand": plenty})
	}
	must(t, succeed(t.Context(), server.Addr(), http.MethodPost, "/v1/stock", object{"changes": changes}, nil))
	return skus
}

// crowdLargeOrders sends many small requests at once, each of which names an order of the largest size.
func crowdLargeOrders(t *testing.T, server *stockServer) {
	const orders, callers = 400, 1000
	skus := stockLargestCart(t, server, "part-%036d")
	for i := range orders {
		server.insist(t, cart(fmt.Sprint("large-", i), skus...))
	}
	for _, different := range []int{orders, 1} {
		var crowd sync.WaitGroup
		for i := range callers {
			crowd.Go(func() {
				path := fmt.Sprint("/v1/orders/large-", orders-1-i%different, "/shipments")
				// Most are turned away, or find that another has shipped it.
				_, _ = call(t.Context(), server.Addr(), http.MethodPost, path, object{"id": fmt.Sprint(i)}, nil)
			})
		}
		crowd.Wait()
	}
	must(t, succeed(t.Context(), server.Addr(), http.MethodPost, "/v1/orders/large-0/shipments", object{"id": "last"}, nil))
	wantBoundedMemory(t, server)
}

// stampede keeps the product locked until every buyer has sent its order, so that all are there at
// once. Those that are turned away then try again, as Retry-After says.
func stampede(t *testing.T, server *stockServer, open func()) {
	const count = 10_000
	var sent, buyers sync.WaitGroup
	var turnedAway, dropped atomic.Int64
	deadline := time.Now().Add(2 * patience)
	for buyer := range count {
		sent.Add(1)
		arrived := sync.OnceFunc(sent.Done)
		buyers.Go(func() {
			defer arrived()
			body := fmt.Sprintf(`{"id":"o-%d","items":[{"sku":"hot","quantity":1}]}`, buyer)
			for ; time.Now().Before(deadline); time.Sleep(time.Second) {
				switch status, retryAfter := post(server.Addr(), body, arrived); {
				case status/100 == 2:
					return
				case status == 0:
					dropped.Add(1)
				case status == http.StatusServiceUnavailable && retryAfter != "":
					turnedAway.Add(1)
				default:
					t.Errorf("status %d, with Retry-After %q", status, retryAfter)
					return
				}
			}
		})
	}
	sent.Wait()
	open()
	buyers.Wait()
	t.Logf("%d attempts got 503, and %d no answer", turnedAway.Load(), dropped.Load())
	if turnedAway.Load() <= dropped.Load() {
		t.Error("the excess should get 503")
	}
	server.wantSold(t, "hot", count)
	wantBoundedMemory(t, server)
}

func orderHead(length int) string {
	return fmt.Sprintf("POST /v1/orders HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n", length)
}

// post sends an order on a connection of its own. The status is 0 if no answer came.
func post(addr, body string, sent func()) (status int, retryAfter string) {
	conn, err := net.DialTimeout("tcp", addr, patience)
	if err != nil {
		return 0, ""
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = io.WriteString(conn, orderHead(len(body))+body) // a refusal may have come already
	sent()
	response, err := http.ReadResponse(bufio.NewReaderSize(conn, 512), nil)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	return response.StatusCode, response.Header.Get("Retry-After")
}

// loiter fills the server with clients that never finish, and wants a buyer served all the same.
func loiter(t *testing.T, server *stockServer) {
	habits := []string{
		"",
		"POST /v1/orders HTTP/1.1\r\nHost: localhost\r\nX-Padding: " + strings.Repeat("x", 8<<10),
		orderHead(100) + `{"id":`,
		orderHead(1<<20) + strings.Repeat(" ", 32<<10),
	}
	var loiterers []net.Conn
	for i := range 4000 {
		conn, err := net.DialTimeout("tcp", server.Addr(), patience)
		must(t, err)
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(patience))
		_, _ = io.WriteString(conn, habits[i%len(habits)]) // it may have been turned away already
		loiterers = append(loiterers, conn)
	}
	httpClient.CloseIdleConnections()
	start := time.Now()
	server.insist(t, cart("among-loiterers", "other"))
	t.Logf("a buyer was served in %s", time.Since(start).Round(time.Millisecond))
	for i, conn := range loiterers {
		if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("the server still waits for a client that sent %.60q", habits[i%len(habits)])
		}
	}
	t.Logf("all were dropped within %s", time.Since(start).Round(time.Second))
	server.wantSold(t, "other", 1)
	wantBoundedMemory(t, server)
}

func wantBoundedMemory(t *testing.T, server *stockServer) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID()))
	must(t, err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var peakKiB int
	_, err = fmt.Sscan(line, &peakKiB)
	must(t, err)
	t.Logf("the server's memory has peaked at %d MiB", peakKiB>>10)
	if peakKiB>>10 > memoryLimitMiB {
		t.Errorf("that is over %d MiB", memoryLimitMiB)
	}
}
