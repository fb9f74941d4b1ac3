package zk

import (
	"encoding/binary"
	"slices"
	"strings"
)

type opcode int32

const (
	opError           opcode = -1
	opCreate          opcode = 1
	opDelete          opcode = 2
	opExists          opcode = 3
	opGet             opcode = 4
	opSet             opcode = 5
	opGetACL          opcode = 6
	opSetACL          opcode = 7
	opChildren        opcode = 8
	opSync            opcode = 9
	opCheck           opcode = 13
	opMulti           opcode = 14
	opCreate2         opcode = 15
	opUnwatch         opcode = 18
	opCreateContainer opcode = 19
	opMultiRead       opcode = 22
	opAuth            opcode = 100
	opSASL            opcode = 102
	opClose           opcode = -11
)

// Mode is the kind of a new node.
type Mode int32

// The kinds of node. The server removes a container some time after its last child.
const (
	Persistent          Mode = 0
	Ephemeral           Mode = 1
	EphemeralSequential Mode = 3
	Container           Mode = 4
)

// AnyVersion makes a write unconditional.
const AnyVersion int32 = -1

// ACL grants permissions on a node to one identity.
type ACL struct {
	Permissions int32
	Scheme, ID  string
}

const allPermissions = 31

var (
	// OpenACL lets anybody do anything.
	OpenACL = []ACL{{allPermissions, "world", "anyone"}}
	// CreatorACL admits only the identities that the creating connection has proved.
	CreatorACL = []ACL{{allPermissions, "auth", ""}}
)

// SASLACL lets one SASL identity do anything.
func SASLACL(id string) ACL { return ACL{allPermissions, "sasl", id} }

// Redacted reports whether the server left out the identity's digest, as it does for a client that
// may not administer the node. A copy of the entry would admit nobody.
func (a ACL) Redacted() bool { return a.Scheme == "digest" && strings.HasSuffix(a.ID, ":x") }

// Op is one operation on a node. Paths are absolute.
type Op struct {
	code   opcode
	path   string
	data   []byte
	acl    []ACL
	number int32 // a version, a Mode, a watchKind, or the bytes that a read is expected to return
	watch  bool
}

// Create makes a node. Its result has the Path, and of the Stat at least Czxid.
func Create(path string, data []byte, mode Mode, acl []ACL) Op {
	op := Op{code: opCreate, path: path, data: data, acl: acl, number: int32(mode)}
	if mode == Container {
		op.code = opCreateContainer
	}
	return op
}

// Delete removes a node that has the given version.
func Delete(path string, version int32) Op { return Op{code: opDelete, path: path, number: version} }

// Set replaces the data of a node that has the given version. Its result has the Stat.
func Set(path string, data []byte, version int32) Op {
	return Op{code: opSet, path: path, data: data, number: version}
}

// Check fails a write unless the node has the given version.
func Check(path string, version int32) Op { return Op{code: opCheck, path: path, number: version} }

// Get reads a node's Data and Stat.
func Get(path string) Op { return GetSized(path, 64<<10) }

// GetSized is [Get] for a node whose data has about that many bytes, so that more can share a call.
func GetSized(path string, size int32) Op { return Op{code: opGet, path: path, number: size} }

// Children reads the names of a node's Children, in no order.
func Children(path string) Op { return Op{code: opChildren, path: path, number: 4 << 10} }

// Exists reads a node's Stat. It cannot share a call with other operations.
func Exists(path string) Op { return Op{code: opExists, path: path} }

// GetACL reads a node's ACL and Stat. It cannot share a call with other operations.
func GetACL(path string) Op { return Op{code: opGetACL, path: path} }

// SetACL replaces a node's ACL, which fires no watch. It cannot share a call with other operations.
func SetACL(path string, acl []ACL) Op {
	return Op{code: opSetACL, path: path, acl: acl, number: AnyVersion}
}

// IfVersion makes a write depend on the node's version, or a [SetACL] on that of its ACL.
func (op Op) IfVersion(version int32) Op {
	op.number = version
	return op
}

// Path is the node that the operation names.
func (op Op) Path() string { return op.path }

// Size is about how many bytes the operation adds to a request.
func (op Op) Size() int {
	size := 64 + len(op.path) + len(op.data) // with room for the one entry of OpenACL or CreatorACL
	for i := 1; i < len(op.acl); i++ {
		size += 12 + len(op.acl[i].Scheme) + len(op.acl[i].ID)
	}
	return size
}

func (op Op) writes() bool {
	return op.creates() || op.code == opDelete || op.code == opSet || op.code == opCheck
}

func (op Op) creates() bool { return op.code == opCreate || op.code == opCreateContainer }

func (op Op) appendTo(b []byte) []byte {
	switch op.code {
	case opCreate, opCreateContainer:
		return appendInt(appendACL(appendText(appendText(b, op.path), op.data), op.acl), op.number)
	case opSetACL:
		return appendInt(appendACL(appendText(b, op.path), op.acl), op.number)
	case opDelete, opCheck, opUnwatch:
		return appendInt(appendText(b, op.path), op.number)
	case opSet:
		return appendInt(appendText(appendText(b, op.path), op.data), op.number)
	case opGet, opChildren, opExists:
		return appendBool(appendText(b, op.path), op.watch)
	case opGetACL, opSync:
		return appendText(b, op.path)
	case opAuth:
		return appendText(appendText(appendInt(b, 0), "digest"), op.data)
	case opSASL:
		return appendText(b, op.data)
	default:
		return b
	}
}

// appendTo adds the call's request, with its length in front.
func (c *Call) appendTo(b []byte) []byte {
	start, b := len(b), slices.Grow(b, c.size())
	b = appendInt(appendInt(appendInt(b, 0), c.xid), int32(c.code))
	if c.isMulti() {
		for _, op := range c.ops {
			b = op.appendTo(appendMultiHeader(b, op.code, false))
		}
		b = appendMultiHeader(b, opError, true)
	} else {
		b = c.ops[0].appendTo(b)
	}
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-4))
	return b
}

func appendACL(b []byte, list []ACL) []byte {
	b = appendInt(b, int32(len(list)))
	for _, acl := range list {
		b = appendText(appendText(appendInt(b, acl.Permissions), acl.Scheme), acl.ID)
	}
	return b
}

func appendMultiHeader(b []byte, code opcode, done bool) []byte {
	return appendInt(appendBool(appendInt(b, int32(code)), done), -1)
}

func appendInt(b []byte, n int32) []byte  { return binary.BigEndian.AppendUint32(b, uint32(n)) }
func appendLong(b []byte, n int64) []byte { return binary.BigEndian.AppendUint64(b, uint64(n)) }

func appendText[T string | []byte](b []byte, text T) []byte {
	return append(appendInt(b, int32(len(text))), text...)
}

func appendBool(b []byte, yes bool) []byte {
	if yes {
		return append(b, 1)
	}
	return append(b, 0)
}
