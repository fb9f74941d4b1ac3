package zklock

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/holdfast-go/holdfast/driver"
)

// revokeMessage is what Curator's Revoker writes into a holder's node.
const revokeMessage = "__REVOKE__"

const maxForeignLabel = 1024

// nodeData is the JSON in one of our nodes.
type nodeData struct {
	driver.Note
	// Entry is set where a node's name cannot say whose it is.
	Entry   string `json:"holdfast,omitempty"`
	Revoked bool   `json:"revoked,omitempty"`
}

func (d nodeData) encode() []byte {
	data, _ := json.Marshal(d) // only a year above 9999 can fail, and then the node says nothing
	return data
}

// parseData returns the zero value for data that is not ours.
func parseData(data []byte) (d nodeData) {
	if json.Unmarshal(data, &d) != nil {
		return nodeData{}
	}
	return d
}

func (e *entry) data(note driver.Note) []byte {
	switch {
	case e.session.labelOnly:
		return []byte(note.Label)
	case e.session.layout.anonymous():
		return nodeData{Note: note, Entry: e.id}.encode()
	}
	return nodeData{Note: note}.encode()
}

func isRevocation(data []byte) bool {
	return string(data) == revokeMessage || parseData(data).Revoked
}

// asLabel shows data, which may be anything, as text of a bounded length.
func asLabel(data []byte) string {
	return strings.ToValidUTF8(string(data[:min(len(data), maxForeignLabel)]), string(utf8.RuneError))
}
