package httpapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"time"

	"github.com/holdfast-go/holdfast/inventory"
)

func (s *Server) getStock(x *exchange) (int, any, error) {
	return ok(s.engine.Level(x.Context(), x.PathValue("sku")))
}

func (s *Server) listStock(x *exchange) (int, any, error) {
	paging, query, err := x.paging("prefix")
	if err != nil {
		return fail(err)
	}
	return ok(s.engine.Levels(x.Context(), query.Get("prefix"), paging))
}

func (s *Server) setStock(x *exchange) (int, any, error) {
	var body struct {
		inventory.Setting
		LimitPerCustomer removable[int64]     `json:"limit_per_customer"`
		LimitSince       removable[time.Time] `json:"limit_since"`
	}
	if err := x.decode(&body); err != nil {
		return fail(err)
	}
	setting := body.Setting
	setting.SKU, setting.LimitPerCustomer, setting.LimitSince = x.PathValue("sku"), body.LimitPerCustomer.value, body.LimitSince.value
	return ok(s.engine.Set(x.Context(), setting))
}

// removable is a field that stays if it is omitted, and whose null means the zero value.
type removable[T any] struct{ value *T }

func (r *removable[T]) UnmarshalJSON(data []byte) error {
	r.value = new(T)
	return json.Unmarshal(data, r.value)
}

func (s *Server) adjustStock(x *exchange) (int, any, error) {
	adjustment := inventory.Adjustment{SKU: x.PathValue("sku")}
	if err := x.decode(&adjustment); err != nil {
		return fail(err)
	}
	return created(s.engine.Adjust(x.Context(), adjustment))
}

func (s *Server) changeStock(x *exchange) (int, any, error) {
	var body struct {
		inventory.Bulk
		Changes []struct {
			inventory.Change
			LimitPerCustomer removable[int64]     `json:"limit_per_customer"`
			LimitSince       removable[time.Time] `json:"limit_since"`
		} `json:"changes"`
	}
	if err := x.decode(&body); err != nil {
		return fail(err)
	}
	bulk := body.Bulk
	bulk.Changes = make([]inventory.Change, len(body.Changes))
	for i, c := range body.Changes {
		c.Change.LimitPerCustomer, c.Change.LimitSince = c.LimitPerCustomer.value, c.LimitSince.value
		bulk.Changes[i] = c.Change
	}
	outcomes, err := s.engine.Apply(x.Context(), bulk)
	return ok(map[string][]inventory.Outcome{"results": outcomes}, err)
}

func (s *Server) getLedger(x *exchange) (int, any, error) {
	paging, query, err := x.paging("order")
	if err != nil {
		return fail(err)
	}
	order := cmp.Or(query.Get("order"), "asc")
	if order != "asc" && order != "desc" {
		return fail(invalid("order must be asc or desc"))
	}
	return ok(s.engine.Ledger(x.Context(), x.PathValue("sku"), order == "desc", paging))
}

func ok[T any](answer T, err error) (int, any, error) { return http.StatusOK, answer, err }

// created tells a request that was carried out now from a replay.
func created[T any](answer T, isNew bool, err error) (int, any, error) {
	if isNew {
		return http.StatusCreated, answer, err
	}
	return ok(answer, err)
}

func fail(err error) (int, any, error) { return 0, nil, err }
