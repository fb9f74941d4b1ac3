package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/holdfast-go/holdfast/internal/testenv"
)

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, "-sell-from") {
		main()
		return
	}
	testenv.Main(m)
}

func sale(t *testing.T, locks string) int64 {
	t.Helper()
	sold, err := runSale(filepath.Join(t.TempDir(), "1001"), locks)
	if err != nil {
		t.Fatal(err)
	}
	return sold
}

func TestItOversellsWithoutALock(t *testing.T) {
	if sold := sale(t, ""); sold <= stock {
		t.Errorf("sold %d of %d", sold, stock)
	}
}

func TestItSellsExactlyTheStockUnderFileLocks(t *testing.T) {
	if sold := sale(t, fileURL(t.TempDir())); sold != stock {
		t.Errorf("sold %d of %d", sold, stock)
	}
}

func TestItSellsExactlyTheStockOnZooKeeper(t *testing.T) {
	if sold := sale(t, testenv.ZooKeeper(t).URL()); sold != stock {
		t.Errorf("sold %d of %d", sold, stock)
	}
}
