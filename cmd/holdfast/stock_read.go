package main

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-go/holdfast/internal/stockclient"
	"github.com/holdfast-go/holdfast/inventory"
	"github.com/holdfast-go/holdfast/inventory/stockcsv"
)

func newStockGetCommand(f *stockFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "get SKU",
		Short:   "Show one product's stock",
		Example: "  holdfast stock get A-100 --json",
		Args:    skuAnd(0, 0),
		RunE: f.withClient(func(cmd *cobra.Command, client *stockclient.Client, args []string) error {
			level, err := client.Level(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return f.printLevel(cmd, level)
		}),
	}
}

// skuAnd accepts a SKU and between least and most more arguments.
func skuAnd(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < 1+least || len(args) > 1+most {
			return fmt.Errorf("expected %q, but got %s", cmd.Use, plural(len(args), "argument", "arguments"))
		}
		return inventory.CheckSKU(args[0])
	}
}

func newStockListCommand(f *stockFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "list [PREFIX]",
		Short:   "List the products, or those whose SKUs begin with PREFIX",
		Example: "  holdfast stock list A-",
		Args:    cobra.MaximumNArgs(1),
		RunE: f.withClient(func(cmd *cobra.Command, client *stockclient.Client, args []string) error {
			prefix := strings.Join(args, "")
			if f.json {
				return listLevelsAsJSON(cmd, client, prefix)
			}
			t := newLevelTable(cmd.OutOrStdout())
			return client.Levels(cmd.Context(), prefix, func(page []inventory.Level) error { return printLevels(t, page...) })
		}),
	}
}

func newStockExportCommand(f *stockFlags) *cobra.Command {
	var bom bool
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Print all stock as CSV, which import reads back",
		Example: "  holdfast stock export > stock.csv",
		Args:    cobra.NoArgs,
		RunE: f.withClient(func(cmd *cobra.Command, client *stockclient.Client, _ []string) error {
			if f.json {
				return listLevelsAsJSON(cmd, client, "")
			}
			if bom {
				fmt.Fprint(cmd.OutOrStdout(), "\ufeff")
			}
			file := stockcsv.NewWriter(cmd.OutOrStdout())
			return client.Levels(cmd.Context(), "", func(page []inventory.Level) error {
				for _, level := range page {
					if err := file.Write(level); err != nil {
						return err
					}
				}
				return file.Flush()
			})
		}),
	}
	cmd.Flags().BoolVar(&bom, "bom", false, "begin with a byte-order mark, which Excel needs to read UTF-8")
	return cmd
}

// listLevelsAsJSON prints one array, a page at a time.
func listLevelsAsJSON(cmd *cobra.Command, client *stockclient.Client, prefix string) error {
	out, before := cmd.OutOrStdout(), "["
	err := client.Levels(cmd.Context(), prefix, func(page []inventory.Level) error {
		var array bytes.Buffer
		if err := printJSON(&array, page); err != nil || len(page) == 0 {
			return err
		}
		_, err := fmt.Fprintf(out, "%s\n%s", before, bytes.Trim(array.Bytes(), "[]\n"))
		before = ","
		return err
	})
	if err != nil {
		return err
	}
	end := "\n]\n"
	if before == "[" {
		end = "[]\n"
	}
	_, err = io.WriteString(out, end)
	return err
}

func newStockAuditCommand(f *stockFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "audit",
		Short: "Recompute every level from the ledger, and fail on a difference",
		Long:  "Recompute every level from the ledger, and exit 1 if one differs. It takes no lock: sales go on.",
		Args:  cobra.NoArgs,
		RunE: f.withClient(func(cmd *cobra.Command, client *stockclient.Client, _ []string) error {
			audit, err := client.Audit(cmd.Context())
			if err != nil {
				return err
			}
			if f.json {
				err = printJSON(cmd.OutOrStdout(), audit)
			} else {
				err = printAudit(cmd.OutOrStdout(), audit)
			}
			if err == nil && len(audit.Differences) > 0 {
				return fmt.Errorf("%s from the ledger, of %s checked",
					plural(len(audit.Differences), "product differs", "products differ"), grouped(audit.Checked))
			}
			return err
		}),
	}
}

func printAudit(w io.Writer, audit inventory.Audit) error {
	if len(audit.Differences) == 0 {
		_, err := fmt.Fprintf(w, "Every level matches its ledger: %s, %s.\n",
			plural(audit.Checked, "product", "products"), plural(audit.Entries, "entry", "entries"))
		return err
	}
	t := newTable(w, "SKU", "ON HAND", "BY LEDGER", "HELD", "BY LEDGER", "VERSION", "BY LEDGER")
	for _, d := range audit.Differences {
		t.row(d.SKU, decimal(d.Stored.OnHand), decimal(d.Ledger.OnHand), decimal(d.Stored.Held), decimal(d.Ledger.Held),
			decimal(d.Stored.Version), decimal(d.Ledger.Version))
	}
	return t.flush()
}

func (f *stockFlags) printLevel(cmd *cobra.Command, level inventory.Level) error {
	if f.json {
		return printJSON(cmd.OutOrStdout(), level)
	}
	return printLevels(newLevelTable(cmd.OutOrStdout()), level)
}

func newLevelTable(w io.Writer) *table {
	return newTable(w, "SKU", "ON HAND", "HELD", "AVAILABLE", "LIMIT", "VERSION")
}

func printLevels(t *table, levels ...inventory.Level) error {
	for _, level := range levels {
		limit := ""
		if level.LimitPerCustomer > 0 {
			limit = decimal(level.LimitPerCustomer)
		}
		t.row(level.SKU, decimal(level.OnHand), decimal(level.Held), decimal(level.Available), limit, decimal(level.Version))
	}
	return t.flush()
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }
