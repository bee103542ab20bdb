package fsm

import (
	"iter"

	iradix "github.com/hashicorp/go-immutable-radix/v2"
)

// index is an immutable map that iterates in key order. The zero value is empty.
type index[V any] struct {
	tree *iradix.Tree[V]
}

func (x index[V]) orEmpty() *iradix.Tree[V] {
	if x.tree == nil {
		return iradix.New[V]()
	}
	return x.tree
}

func (x index[V]) len() int { return x.orEmpty().Len() }

func (x index[V]) get(key string) (V, bool) { return x.orEmpty().Get([]byte(key)) }

func (x index[V]) with(key string, value V) index[V] {
	tree, _, _ := x.orEmpty().Insert([]byte(key), value)
	return index[V]{tree}
}

func (x index[V]) without(key string) index[V] {
	tree, _, _ := x.orEmpty().Delete([]byte(key))
	return index[V]{tree}
}

func (x index[V]) all() iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		x.orEmpty().Root().Walk(func(key []byte, value V) bool { return !yield(string(key), value) })
	}
}

func (x index[V]) values() iter.Seq[V] {
	return func(yield func(V) bool) {
		x.orEmpty().Root().Walk(func(_ []byte, value V) bool { return !yield(value) })
	}
}
