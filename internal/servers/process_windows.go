package servers

import (
	"errors"
	"syscall"
)

type account struct{}

func childAttributes(*account) *syscall.SysProcAttr { return nil }

func (*Process) dropRoot() error { return nil }

func (*run) freeze(bool) error { return errors.ErrUnsupported }

func (*run) thaw() {}
