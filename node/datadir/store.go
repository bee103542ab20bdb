package datadir

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Store is Raft's log store. It adds a checksum to each entry, which bbolt lacks, and tells of
// failures that Raft would only log and retry.
type Store struct {
	*raftboltdb.BoltStore
	failures chan error
}

func newStore(bolt *raftboltdb.BoltStore) *Store {
	return &Store{BoltStore: bolt, failures: make(chan error, 1)}
}

// Failed delivers the first failure to write or read the log. The replica must then stop.
func (s *Store) Failed() <-chan error { return s.failures }

// StoreLog stores one entry.
func (s *Store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs stores entries in one transaction.
func (s *Store) StoreLogs(entries []*raft.Log) error {
	sealed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		withSum := *entry
		withSum.Extensions = checksum(entry)
		sealed[i] = &withSum
	}
	return s.report(s.BoltStore.StoreLogs(sealed))
}

// GetLog reads and verifies one entry.
func (s *Store) GetLog(index uint64, entry *raft.Log) error {
	err := s.BoltStore.GetLog(index, entry)
	if errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	if err != nil || entry.Index != index || !bytes.Equal(entry.Extensions, checksum(entry)) {
		return s.report(fmt.Errorf("%w: log entry %d fails its checksum", ErrDamaged, index))
	}
	entry.Extensions = nil
	return nil
}

func (s *Store) report(err error) error {
	if err != nil {
		select {
		case s.failures <- err:
		default:
		}
	}
	return err
}

func checksum(entry *raft.Log) []byte {
	header := binary.BigEndian.AppendUint64([]byte{byte(entry.Type)}, entry.Term)
	sum := crc32.Update(crc32.Checksum(header, castagnoli), castagnoli, entry.Data)
	return binary.BigEndian.AppendUint32(nil, sum)
}
