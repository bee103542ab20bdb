// Package bench measures Tideline beside etcd and its other peers, on the same work.
// It is a module of its own, so that the product does not depend on etcd. Run it with `make bench`.
package bench
