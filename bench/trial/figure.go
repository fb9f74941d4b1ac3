package trial

import "context"

// Growth is how many times as much one operation may cost at ten times the size.
const Growth = 1.5

// Figure is a cost that is measured at a size, and at ten times it.
type Figure struct {
	Name, About, BackEnd string
	Size                 int
	// A timed figure is in nanoseconds, and may rise by Growth. Another is in bytes, and stays below Limit.
	Timed   bool
	Limit   float64
	Measure func(ctx context.Context, size int) (float64, error)
}

// Cost is what a figure came to.
type Cost struct {
	Figure
	Usual, Tenfold float64
	Err            error
}

// Weigh measures a figure at both sizes in turn. Only times vary enough to need several runs.
func Weigh(ctx context.Context, f Figure, runs int) Cost {
	if !f.Timed {
		runs = 1
	}
	var values [2][]float64
	for range runs {
		for i, size := range []int{f.Size, 10 * f.Size} {
			value, err := f.Measure(ctx, size)
			if err != nil {
				return Cost{Figure: f, Err: err}
			}
			values[i] = append(values[i], value)
		}
	}
	itself := func(value float64) float64 { return value }
	return Cost{Figure: f, Usual: median(values[0], itself), Tenfold: median(values[1], itself)}
}
