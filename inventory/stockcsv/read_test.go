package stockcsv_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/holdfast-go/holdfast/inventory/stockcsv"
)

func counts(sheet *stockcsv.Sheet) string {
	var pairs []string
	for _, p := range sheet.Products {
		pairs = append(pairs, fmt.Sprintf("%s=%d", p.SKU, p.Count))
	}
	return strings.Join(pairs, " ")
}

func fixture(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func mustRead(t *testing.T, file string, opts *stockcsv.Options, want string) *stockcsv.Sheet {
	t.Helper()
	sheet, err := stockcsv.Read(iotest.OneByteReader(strings.NewReader(file)), opts)
	if err != nil {
		t.Fatal(err)
	}
	if got := counts(sheet); got != want {
		t.Errorf("read %q, want %q", got, want)
	}
	return sheet
}

func TestShopExports(t *testing.T) {
	for _, c := range []struct {
		file, encoding string
		skippedRows    []int
	}{
		{file: "shopify-inventory.csv", skippedRows: []int{5}},
		{file: "shopify-products.csv", skippedRows: []int{4, 6, 7}},
		{file: "woocommerce.csv", skippedRows: []int{2, 4}},
		{file: "magento-sources.csv"},
		{file: "magento-products.csv", skippedRows: []int{3}},
		{file: "spreadsheet.csv", skippedRows: []int{8}},
		{file: "chinese-gbk.csv", encoding: "gbk"},
	} {
		t.Run(c.file, func(t *testing.T) {
			sheet := mustRead(t, fixture(t, c.file), &stockcsv.Options{Encoding: c.encoding}, "CAP-S=7 CAP-L=0 007=3400")
			var skipped []int
			for _, skip := range sheet.Skipped {
				skipped = append(skipped, skip.Row)
			}
			if !slices.Equal(skipped, c.skippedRows) {
				t.Errorf("skipped %v, want rows %v", sheet.Skipped, c.skippedRows)
			}
		})
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("sku\tqty\r\nA\t1\r\nB\t2\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]string{
		"Excel's Unicode text":      utf16,
		"byte-order mark, quoted":   "\ufeff\"sku\",\"qty\"\nA,1\nB,2\n",
		"sep line":                  "sep=;\r\nsku;qty\r\nA;1\r\nB;2\r\n",
		"mixed line ends":           "sku,qty\rA,1\r\nB,2",
		"tabs and empty cells":      "name\tsku\tnote\tqty\n\tA\t\t1\n\tB\t\t2\n",
		"bars":                      "sku | qty\nA | 1\nB | 2\n",
		"Chinese commas":            "货号，数量\nA，１\nB，2件\n",
		"case and spaces":           " Item SKU , ON HAND \n A , 1 \n\u00a0B\u200b, \"2\"\n",
		"title and details":         "Stock, by SKU\n\nQuantity;in units\nsku,qty\nA,1\nB,2\n",
		"row of units":              "sku,qty\n,pcs\nA,1\nB,2\n",
		"empty rows":                "\n\nsku,qty\n,\nA,1\n   \n\nB,2\n,,,\n",
		"trailing separators":       "sku,qty\nA,1,\nB,2,\n",
		"notes beside the table":    "sku,qty,\nA,1,count again\nB,2\n",
		"inch marks":                "sku,name,qty\nA,12\" pan,1\nB,14\" pan,2\n",
		"code fence":                "```csv\nsku,qty\nA,1\nB,2\n```\n",
		"totals":                    "name,sku,qty\nx,A,1\n,Subtotal,1\ny,B,2\n,Subtotal,2\nTotal:,,3\n",
		"formula text":              "sku,qty\n=\"A\",1\nB,2\n",
		"SKU beats id":              "Product ID,Product,SKU,Stock\n8,x,A,1\n9,y,B,2\n",
		"other encoding, not in it": "sku,name,qty\nA,M\xfctze,1\nB,Caf\xe9,2\n",
	} {
		t.Run(name, func(t *testing.T) { mustRead(t, file, nil, "A=1 B=2") })
	}
}

func TestCountNotations(t *testing.T) {
	for text, want := range map[string]int{
		"+12": 12, "012": 12, "12.": 12, "12.0": 12, "12,00": 12, "0.000": 0, "-0": 0, "1250.000": 1250, "1.250E+03": 1250,
		"1\u00a0250": 1250, "1’250": 1250, "1,250.00": 1250, "1.250,00": 1250, "1,250,000": 1250000, "1.250.000": 1250000,
		"1,25,000": 125000, "12 pcs": 12, "'12": 12,
	} {
		t.Run(text, func(t *testing.T) { mustRead(t, "sku;qty\nA;"+text, nil, fmt.Sprint("A=", want)) })
	}
}

func TestOptionsSettleDoubts(t *testing.T) {
	mustRead(t, "sku;qty\nA;1.250\nB;12,000", &stockcsv.Options{DecimalMark: ','}, "A=1250 B=12")
	mustRead(t, "sku;qty\nA;1,250\nB;12.000", &stockcsv.Options{DecimalMark: '.'}, "A=1250 B=12")
	mustRead(t, "sku,location,qty\nA,x,1\nB,x,5\nA,y,2\nB,y,not stocked", &stockcsv.Options{Sum: true}, "A=3 B=5")
	mustRead(t, "Ref,Main depot,qty\nA,1,9", &stockcsv.Options{SKUColumn: "ref", CountColumn: "main Depot"}, "A=1")
	mustRead(t, "Handle,SKU,Available,On hand (new)\nx,A,1,9", &stockcsv.Options{CountColumn: "On hand (new)"}, "A=9")
}

func TestSKUsAreText(t *testing.T) {
	mustRead(t, "sku,qty\n007,1\n7,2\n7.0,3\nab,4\nAB,5\n'tis,6\n1E5,7", nil, "007=1 7=2 7.0=3 ab=4 AB=5 'tis=6 1E5=7")
}

func TestErrorsNameCauseRowAndFix(t *testing.T) {
	for name, c := range map[string]struct{ file, want string }{
		"repeat":            {"sku,qty\nA,1\n\nA,1", `row 4|"A" is repeated from row 2|--sum`},
		"negative":          {"sku,qty\nA,'-3", `row 2|negative`},
		"fraction":          {"sku;qty\nA;2,5", `row 2|"2,5"|fractional`},
		"thousands point":   {"sku;qty\nA;1.250", `row 2|ambiguous|--decimal-mark`},
		"thousands comma":   {"sku,qty\nA,\"12,000\"", `row 2|ambiguous|--decimal-mark`},
		"unquoted comma":    {"sku,qty\nA,1,250", `row 2|more cells|quotes`},
		"comma, blank last": {"sku,qty,note\nA,1,250,", `row 2|more cells`},
		"comma, unnamed":    {"sku,qty,\nA,1,250", `row 2|more cells`},
		"words":             {"sku,qty\nA,#REF!\nB,NaN\nC,12 boxes\nD,0x10", `row 2|row 3|row 4|row 5|not a number`},
		"overflow":          {"sku,qty\nA,99999999999999999999\nB,1e99", `row 2|row 3|greatest`},
		"no SKU":            {"sku,qty\n,5", `row 2|no SKU`},
		"long SKU":          {"sku,qty\n" + strings.Repeat("x", 5000) + ",5", `row 2|bytes`},
		"rounded barcode":   {"sku,qty\n4.00638E+12,5", `row 2|rounded|as text`},
		"cut short":         {"sku,name,qty\nA,x,1\nB,y", `row 3|only 2`},
		"open quote":        {"sku,qty,name\nA,1,\"big\nB,2,small\n", `row 2|quote`},
		"endless row":       {"sku,qty\nA,\"" + strings.Repeat("x\n", 3<<20), `row 2|4 MiB`},
		"after long cell":   {"sku,name,qty\nA,\"x\ny\",1\nB,z,-1", `row 3`},
		"wrong total":       {"sku,qty\nA,1\nTotal,5", `row 3|add up to 1|'Total`},
		"two counts":        {"sku,Stock,Quantity\nA,1,2", `row 1|"Stock", "Quantity"|--count-column`},
		"two SKUs":          {"SKU,sku,qty\nA,B,2", `row 1|--sku-column`},
		"no count":          {"Report\nsku,Depot\nA,1", `row 2|"Depot"|--count-column`},
		"only a stock flag": {"sku,In stock?\nA,1", `no count column`},
		"only On hand":      {"Handle,SKU,On hand\nx,A,1", `already sold|--count-column`},
		"edited On hand":    {"Handle,SKU,Available,On hand (new)\nx,A,1,9", `row 2|On hand (new)|--count-column`},
		"no header":         {"A,1\nB,2", `row 1|no header`},
		"empty":             {"\n", `empty`},
		"workbook":          {"PK\x03\x04\x14\x00", `save the sheet as CSV`},
		"GBK header":        {fixture(t, "chinese-gbk.csv"), `row 1|not UTF-8|--encoding gbk`},
		"Latin SKU":         {"sku,qty\nM\xdcTZE,1", `row 2|not UTF-8|--encoding`},
		"bad time":          {"sku,qty,limit_per_customer,limit_since\nA,1,2,3/4/30", `row 2|limit_since`},
		"many problems":     {"sku,qty\n" + strings.Repeat("A,x\n", 1000), `row 21|more, from row 22`},
	} {
		t.Run(name, func(t *testing.T) {
			sheet, err := stockcsv.Read(strings.NewReader(c.file), nil)
			if err == nil || sheet != nil {
				t.Fatalf("got %+v, %v; want only an error", sheet, err)
			}
			for want := range strings.SplitSeq(c.want, "|") {
				if !strings.Contains(err.Error(), want) {
					t.Errorf("the error lacks %q: %v", want, err)
				}
			}
		})
	}
}

func TestFailedReadIsNoShortFile(t *testing.T) {
	for _, rows := range []int{1, 100_000} {
		var file strings.Builder
		file.WriteString("sku,qty\n")
		for i := range rows {
			fmt.Fprintf(&file, "P%d,1\n", i)
		}
		broken := io.MultiReader(strings.NewReader(file.String()), iotest.ErrReader(io.ErrUnexpectedEOF))
		if _, err := stockcsv.Read(broken, nil); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("after %d rows: got %v, want the reader's error", rows, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range []string{"shopify-products.csv", "woocommerce.csv", "spreadsheet.csv"} {
		f.Add(fixture(f, name))
	}
	f.Fuzz(func(t *testing.T, file string) {
		sheet, err := stockcsv.Read(strings.NewReader(file), nil)
		if err != nil {
			return
		}
		seen := map[string]bool{}
		for _, p := range sheet.Products {
			if p.SKU == "" || p.Count < 0 || seen[p.SKU] {
				t.Errorf("accepted %+v", p)
			}
			seen[p.SKU] = true
		}
	})
}
