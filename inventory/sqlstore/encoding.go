package sqlstore

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/holdfast-go/holdfast/inventory"
)

// An order's items and a run's movements are stored as the JSON that the API shows. They are written
// by hand because that happens for each order while its product is locked, and because the search
// for overdue holds needs a SKU to be spelt one way for ever.

func encodeItems(lines []inventory.Line) string {
	b := append(make([]byte, 0, 128), '[')
	for i, line := range lines {
		b = appendItemStart(appendComma(b, i), line.SKU)
		b = strconv.AppendInt(append(b, `"quantity":`...), line.Quantity, 10)
		b = append(appendOptionalNumber(b, `,"returned":`, line.Returned), '}')
	}
	return string(append(b, ']'))
}

// appendItemStart appends text that an order's items contain only if they have the SKU.
func appendItemStart(b []byte, sku string) []byte {
	return append(appendString(append(b, `{"sku":`...), sku), ',')
}

func encodeMovements(movements []inventory.Movement) string {
	b := append(make([]byte, 0, 96*len(movements)), '[')
	for i, m := range movements {
		b = appendString(append(appendComma(b, i), `{"kind":`...), string(m.Kind))
		b = appendOptionalString(b, `,"order_id":`, m.OrderID)
		b = appendOptionalString(b, `,"id":`, m.ID)
		b = appendOptionalString(b, `,"reason":`, m.Reason)
		b = appendOptionalNumber(b, `,"on_hand_delta":`, m.OnHandDelta)
		b = append(appendOptionalNumber(b, `,"held_delta":`, m.HeldDelta), '}')
	}
	return string(append(b, ']'))
}

func appendOptionalString(b []byte, prefix, s string) []byte {
	if s == "" {
		return b
	}
	return appendString(append(b, prefix...), s)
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
	levelColumns = "t.sku, t.on_hand, t.held, t.version, t.limit_per_customer, t.limit_since"
	orderColumns = "t.id, t.status, t.customer, t.items, t.hold_seconds, t.created_at, t.expires_at, t.version"
	runColumns   = "t.sku, t.version, t.on_hand, t.held, t.made_at, t.movements"
)

func scanLevel(scan scanner) (l inventory.Level, err error) {
	var since int64
	err = scan(&l.SKU, &l.OnHand, &l.Held, &l.Version, &l.LimitPerCustomer, &since)
	l.Available, l.LimitSince = l.OnHand-l.Held, fromMicros(since)
	return l, err
}

func scanOrder(scan scanner) (o inventory.Order, err error) {
	var items []byte
	var created, expires int64
	if err := scan(&o.ID, (*string)(&o.Status), &o.Customer, &items, &o.HoldSeconds, &created, &expires, &o.Version); err != nil {
		return o, err
	}
	o.CreatedAt, o.ExpiresAt = fromMicros(created), fromMicros(expires)
	err = json.Unmarshal(items, &o.Items)
	return o, err
}

func scanRun(scan scanner) (r inventory.Run, err error) {
	var movements []byte
	var at int64
	if err := scan(&r.SKU, &r.Version, &r.OnHand, &r.Held, &at, &movements); err != nil {
		return r, err
	}
	r.At = fromMicros(at)
	err = json.Unmarshal(movements, &r.Movements)
	return r, err
}

// into makes a query that appends its rows to a list.
func into[T any](list *[]T, parse func(scanner) (T, error), s statement) query {
	return query{s, func(scan scanner) error {
		value, err := parse(scan)
		*list = append(*list, value)
		return err
	}}
}
