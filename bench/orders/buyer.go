package orders

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
)

// buyer is one keep-alive connection. It speaks just enough HTTP, and allocates next to nothing,
// because it shares the processors with the servers that it measures.
type buyer struct {
	load     *load
	conn     net.Conn
	answers  *bufio.Reader
	headers  string // from the end of the path to the value of Content-Length
	idPrefix string
	// choose returns the SKU of a line.
	choose func() string

	accepted, refused int64

	skus              []string
	id, body, request []byte
}

func dialBuyer(ctx context.Context, l *load, addr, idPrefix string) (*buyer, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	b := &buyer{
		load: l, conn: conn, answers: bufio.NewReader(conn), idPrefix: idPrefix,
		headers: " HTTP/1.1\r\nHost: " + addr + "\r\nContent-Type: application/json\r\nContent-Length: ",
		choose:  func() string { return l.skus[rand.N(l.products)] },
	}
	if l.skewed {
		zipf := rand.NewZipf(rand.New(rand.NewPCG(rand.Uint64(), 0)), 1.1, 1, uint64(l.products-1))
		b.choose = func() string { return l.skus[zipf.Uint64()] }
	}
	return b, nil
}

// buy places one order, and confirms it if it is a hold.
func (b *buyer) buy(context.Context) error {
	b.fillCart()
	status, answer, err := b.post("/v1/orders", b.body)
	if err == nil && status == http.StatusConflict && b.load.stock < plenty {
		b.refused++
		return nil
	}
	if err == nil && succeeded(status) && b.load.hold {
		status, answer, err = b.post("/v1/orders/"+string(b.id)+"/confirm", nil)
	}
	if err == nil && !succeeded(status) {
		return fmt.Errorf("order %s: %d %s", b.id, status, bytes.TrimSpace(answer))
	}
	b.accepted++
	return err
}

func succeeded(status int) bool { return status == http.StatusCreated || status == http.StatusOK }

func (b *buyer) fillCart() {
	for b.skus = b.skus[:0]; len(b.skus) < b.load.lines; {
		if sku := b.choose(); !slices.Contains(b.skus, sku) {
			b.skus = append(b.skus, sku)
		}
	}
	slices.Sort(b.skus)
	b.id = strconv.AppendInt(append(b.id[:0], b.idPrefix...), b.accepted+b.refused, 10)
	body := append(append(b.body[:0], `{"id":"`...), b.id...)
	separator := `","items":[`
	for _, sku := range b.skus {
		body = append(append(body, separator...), `{"sku":"`...)
		body = append(append(body, sku...), `","quantity":1}`...)
		separator = ","
	}
	body = append(body, ']')
	if b.load.hold {
		body = append(body, `,"hold_seconds":600`...)
	}
	b.body = append(body, '}')
}

// post sends a request again for as long as the answer is 503. The answer lasts until the next call.
func (b *buyer) post(path string, body []byte) (status int, answer []byte, err error) {
	request := append(append(append(b.request[:0], "POST "...), path...), b.headers...)
	request = append(strconv.AppendInt(request, int64(len(body)), 10), "\r\n\r\n"...)
	b.request = append(request, body...)
	for {
		if _, err := b.conn.Write(b.request); err != nil {
			return 0, nil, err
		}
		if status, answer, err = b.read(); status != http.StatusServiceUnavailable {
			return status, answer, err
		}
	}
}

func (b *buyer) read() (status int, body []byte, err error) {
	length := -1
	for {
		line, err := b.answers.ReadSlice('\n')
		if err != nil {
			return 0, nil, err
		}
		if rest, ok := bytes.CutPrefix(line, []byte("HTTP/1.1 ")); ok {
			status, _ = strconv.Atoi(string(rest[:3]))
		} else if rest, ok := bytes.CutPrefix(line, []byte("Content-Length:")); ok {
			length, _ = strconv.Atoi(string(bytes.TrimSpace(rest)))
		} else if len(line) == len("\r\n") {
			break
		}
	}
	if body, err = b.answers.Peek(length); err != nil {
		return 0, nil, fmt.Errorf("an answer of status %d and length %d: %w", status, length, err)
	}
	_, err = b.answers.Discard(length)
	return status, body, err
}
