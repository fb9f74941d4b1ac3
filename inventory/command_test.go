package inventory

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"errors"
	"reflect"
	"testing"
	"time"
)

func TestCommandsAndVerdictsSurviveEncoding(t *testing.T) {
	type message struct {
		Command command
		Verdict verdict
	}
	sent := message{
		setCommand(Setting{SKU: "a", ID: "i", OnHand: new(int64(0)), SellFrom: new(time.Time{}), SellUntil: new(time.Now())}),
		verdict{Refusal: &Refusal{Code: ErrOutOfStock, Shortages: []Shortage{{SKU: "a", Requested: 1}}}, UnlessOverdue: []string{"a"}, Retry: needsLocks},
	}
	var viaGob, viaJSON message
	var wire bytes.Buffer
	err := errors.Join(gob.NewEncoder(&wire).Encode(sent), gob.NewDecoder(&wire).Decode(&viaGob),
		json.NewEncoder(&wire).Encode(sent), json.NewDecoder(&wire).Decode(&viaJSON))
	if err != nil || !reflect.DeepEqual(viaGob, sent) || !reflect.DeepEqual(viaJSON, sent) {
		t.Fatalf("%v\nsent %+v\ngob  %+v\nJSON %+v", err, sent, viaGob, viaJSON)
	}
}

func TestASettingsReceiptKeepsItsStoredForm(t *testing.T) {
	c := setCommand(Setting{SKU: "a", OnHand: new(int64(7)), SellFrom: new(time.UnixMicro(5))}).Changes[0]
	const unsetTime = "false -62135596800000000\n"
	if want := "true 7\nfalse 0\nfalse 0\nfalse 0\nfalse 0\n" + unsetTime + "true 5\n" + unsetTime; c.request() != digest([]byte(want)) {
		t.Error("a replay would no longer match the receipts in a store")
	}
}
