package memstore_test

import (
	"testing"
	"time"

	"github.com/holdfast-go/holdfast/internal/memstore"
	"github.com/holdfast-go/holdfast/internal/queued/storetest"
)

func TestStore(t *testing.T) { storetest.Run(t, memstore.New(time.Minute)) }
