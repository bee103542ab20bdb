package executor

import (
	"slices"
	"testing"
	"testing/synctest"
)

func TestReadersShareTheNextCallAndNeverAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads sharedReads
		answers, results := make(chan uint64), make(chan uint64, 10)
		start := func(readers int) {
			for range readers {
				go func() {
					snapshot, err := reads.do(t.Context(), readKey{"trips", Linearizable}, func() (*Snapshot, error) {
						if revision := <-answers; revision != 0 {
							return &Snapshot{Stamp: Stamp{Revision: revision}}, nil
						}
						return nil, ErrUnavailable
					})
					if err != nil {
						snapshot = new(Snapshot)
					}
					results <- snapshot.Revision
				}()
			}
			synctest.Wait()
		}
		expect := func(answer uint64, want ...uint64) {
			t.Helper()
			answers <- answer
			synctest.Wait()
			var got []uint64
			for range len(results) {
				got = append(got, <-results)
			}
			if !slices.Equal(got, want) {
				t.Errorf("answer %d reached %v, want %v", answer, got, want)
			}
		}

		start(1)
		start(3)
		expect(1, 1)
		start(2)
		expect(2, 2, 2, 2)
		expect(0, 0) // the one that shared it then asks for itself
		expect(3, 3)
		if len(reads.latest) != 0 {
			t.Errorf("%d reads are still remembered", len(reads.latest))
		}
	})
}
