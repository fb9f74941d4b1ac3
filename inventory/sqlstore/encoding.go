package sqlstore

import (
	"bytes"
	"encoding/json"
	"strconv"
	"time"

	"github.com/holdfast-go/holdfast/inventory/storage"
)

// An order's items are a JSON array. They are written by hand because that happens for each order
// while its product is locked, and because searches need a SKU to be spelt one way for ever.
//
// The items of an order that was amended, or abandoned before it came, are inside an object. A server
// of the first format, which would misjudge a replay of such an order, then fails to read it.

type storedItems struct {
	First string
	Items []storedLine
}

type storedLine struct {
	SKU                string
	Quantity, Returned int64
	// Shipped is left out unless it is above Returned.
	Shipped  int64
	RaisedAt int64 `json:"raised_at"`
}

func encodeItems(o *storage.Order) string {
	b, end := make([]byte, 0, 64*len(o.Lines)), "]"
	if o.FirstItems != "" || len(o.Lines) == 0 {
		b, end = append(appendString(append(b, `{"first":`...), o.FirstItems), `,"items":`...), "]}"
	}
	b = append(b, '[')
	for i, line := range o.Lines {
		b = appendItemStart(appendComma(b, i), line.SKU)
		b = strconv.AppendInt(append(b, `"quantity":`...), line.Quantity, 10)
		b = appendOptionalNumber(b, `,"returned":`, line.Returned)
		if line.Shipped > line.Returned {
			b = appendOptionalNumber(b, `,"shipped":`, line.Shipped)
		}
		b = append(appendOptionalNumber(b, `,"raised_at":`, toMicros(line.RaisedAt)), '}')
	}
	return string(append(b, end...))
}

func decodeItems(text []byte, o *storage.Order) (err error) {
	var stored storedItems
	if bytes.HasPrefix(text, []byte("{")) {
		err = json.Unmarshal(text, &stored)
	} else {
		err = json.Unmarshal(text, &stored.Items)
	}
	o.FirstItems = stored.First
	for _, l := range stored.Items {
		o.Lines = append(o.Lines, storage.Line{
			SKU: l.SKU, Quantity: l.Quantity, Shipped: max(l.Shipped, l.Returned), Returned: l.Returned, RaisedAt: fromMicros(l.RaisedAt),
		})
	}
	return err
}

// appendItemStart appends text that an order's items contain only if they have the SKU.
func appendItemStart(b []byte, sku string) []byte {
	return append(appendString(append(b, `{"sku":`...), sku), ',')
}

func appendOptionalNumber(b []byte, prefix string, n int64) []byte {
	if n == 0 {
		return b
	}
	return strconv.AppendInt(append(b, prefix...), n, 10)
}

func appendComma(b []byte, index int) []byte {
	if index == 0 {
		return b
	}
	return append(b, ',')
}

// appendString appends valid UTF-8 as a JSON string.
func appendString(b []byte, s string) []byte {
	const hex = "0123456789abcdef"
	b = append(b, '"')
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"' || c == '\\':
			b = append(b, '\\', c)
		case c == '\t':
			b = append(b, '\\', 't')
		case c < ' ':
			b = append(b, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			b = append(b, c)
		}
	}
	return append(b, '"')
}

func toMicros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

func fromMicros(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

// The columns that the scan functions take, from a table named t.
const (
	productColumns = "t.sku, t.on_hand, t.held, t.unshipped, t.version, t.limit_per_customer, t.limit_since, t.limit_version, t.sell_from, t.sell_until"
	orderColumns   = "t.id, t.status, t.customer, t.items, t.hold_seconds, t.created_at, t.expires_at, t.version"
)

func scanText(scan scanner) (text string, err error) {
	err = scan(&text)
	return text, err
}

func scanProduct(scan scanner) (p storage.Product, err error) {
	var since, from, until int64
	err = scan(&p.SKU, &p.OnHand, &p.Held, &p.Unshipped, &p.Version, &p.LimitPerCustomer, &since, &p.LimitVersion, &from, &until)
	p.LimitSince, p.SellFrom, p.SellUntil = fromMicros(since), fromMicros(from), fromMicros(until)
	return p, err
}

func scanOrder(scan scanner) (o storage.Order, err error) {
	var items []byte
	var created, expires int64
	if err := scan(&o.ID, &o.Status, &o.Customer, &items, &o.HoldSeconds, &created, &expires, &o.Revision); err != nil {
		return o, err
	}
	o.CreatedAt, o.ExpiresAt = fromMicros(created), fromMicros(expires)
	err = decodeItems(items, &o)
	return o, err
}

// into makes a query that appends its rows to a list.
func into[T any](list *[]T, parse func(scanner) (T, error), s statement) query {
	return query{s, func(scan scanner) error {
		value, err := parse(scan)
		*list = append(*list, value)
		return err
	}}
}
