package httpapi

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/holdfast-go/holdfast/inventory"
)

const (
	maxBodyBytes = 1 << 20
	// Every connection can afford a small body. Larger ones, in either direction, share a budget.
	smallBody       = 4 << 10
	largeBodyBudget = 8 << 20
)

var (
	jsonType = []string{"application/json"}
	noStore  = []string{"no-store"}
	noSniff  = []string{"nosniff"}
)

// exchange is one request and its answer.
type exchange struct {
	*http.Request
	w        http.ResponseWriter
	body     []byte
	budget   *semaphore.Weighted
	reserved int64
}

func (x *exchange) reserve(size int) bool {
	if !x.budget.TryAcquire(int64(size)) {
		return false
	}
	x.reserved += int64(size)
	return true
}

func (x *exchange) release() {
	if x.reserved > 0 {
		x.budget.Release(x.reserved)
	}
}

// readBody takes memory as the bytes arrive, so that a length alone reserves none.
func (x *exchange) readBody() error {
	switch {
	case x.ContentLength == 0:
		return nil
	case x.ContentLength > maxBodyBytes:
		return errTooLarge
	case x.ContentLength > 0:
		x.body = make([]byte, 0, min(x.ContentLength+1, smallBody))
	default:
		x.body = make([]byte, 0, smallBody)
	}
	for {
		n, err := x.Body.Read(x.body[len(x.body):cap(x.body)])
		switch x.body = x.body[:len(x.body)+n]; {
		case len(x.body) > maxBodyBytes:
			return errTooLarge
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return invalid("the body did not arrive whole")
		case len(x.body) == cap(x.body):
			if !x.reserve(len(x.body)) {
				return errBusy
			}
			x.body = append(make([]byte, 0, 2*len(x.body)), x.body...) // slices.Grow would take more than was reserved
		}
	}
}

// run calls the handler, and writes its answer unless that is an error.
func (x *exchange) run(handle handler) error {
	client := clientOf(x.Request)
	client.serve()
	status, answer, err := handle(x)
	client.await()
	if err != nil {
		return err
	}
	body, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	if len(body) > smallBody && !x.reserve(min(len(body), largeBodyBudget/4)) {
		return errBusy
	}
	if x.Method == http.MethodGet {
		x.w.Header()["Cache-Control"], x.w.Header()["X-Content-Type-Options"] = noStore, noSniff
	}
	write(x.w, status, jsonType, body)
	return nil
}

func write(w http.ResponseWriter, status int, contentType []string, body []byte) {
	w.Header()["Content-Type"] = contentType
	w.WriteHeader(status)
	_, _ = w.Write(body) // an error means that the client has gone
	_, _ = io.WriteString(w, "\n")
}

// query returns the parameters, which may only be those named, and only once each.
func (x *exchange) query(names ...string) (url.Values, error) {
	query, err := url.ParseQuery(x.URL.RawQuery)
	if err != nil {
		return nil, invalid("the query is malformed")
	}
	for name, values := range query {
		if !slices.Contains(names, name) || len(values) > 1 {
			return nil, invalid("parameter %.50q is unknown or repeated; this route takes %s", name, strings.Join(names, ", "))
		}
	}
	return query, nil
}

// paging returns the parameters of a list, which may have others too.
func (x *exchange) paging(others ...string) (inventory.Paging, url.Values, error) {
	query, err := x.query(append(others, "after", "limit")...)
	if err != nil {
		return inventory.Paging{}, nil, err
	}
	limit, err := positive(query, "limit", inventory.DefaultPageSize)
	return inventory.Paging{After: query.Get("after"), Limit: limit}, query, err
}

func positive(query url.Values, name string, fallback int) (int, error) {
	if query.Get(name) == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(query.Get(name))
	if err != nil || n < 1 {
		return 0, invalid("%s must be a whole number above zero", name)
	}
	return n, nil
}
