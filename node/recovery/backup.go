// Package recovery saves a cluster's state, and starts a new cluster from a saved or surviving one.
package recovery

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/tideline/tideline/fsm"
)

// A backup is the line in signature, a line of JSON with its Header, a snapshot of the state,
// and the SHA-256 of all that.
const (
	signature    = "tideline backup\n"
	backupFormat = 1
)

// Header describes a backup.
type Header struct {
	Format int    `json:"format"`
	Epoch  string `json:"epoch"`
	// Index is the log index that the state had reached.
	Index   uint64    `json:"index"`
	Tables  int       `json:"tables"`
	TakenAt time.Time `json:"taken_at"`
}

// ErrNotABackup means that a file does not even start as a backup does.
var ErrNotABackup = errors.New("it is not a Tideline backup: give a file as `tideline backup` wrote it, not compressed")

// WriteBackup saves a state. It holds no lock, so the cluster carries on.
func WriteBackup(w io.Writer, epoch string, state *fsm.State) error {
	sum := sha256.New()
	summed := io.MultiWriter(w, sum)
	if _, err := io.WriteString(summed, signature); err != nil {
		return err
	}
	header := Header{Format: backupFormat, Epoch: epoch, Index: state.Index, Tables: state.TableCount(), TakenAt: time.Now().UTC()}
	if err := json.NewEncoder(summed).Encode(header); err != nil {
		return err
	}
	if err := state.Save(summed); err != nil {
		return err
	}
	_, err := w.Write(sum.Sum(nil))
	return err
}

// CheckBackup reads a file to its end, and refuses it unless it is a whole backup.
func CheckBackup(file *os.File) (Header, error) {
	header, _, err := openBackup(file)
	return header, err
}

// openBackup parses nothing before the checksum has passed. It returns the snapshot's reader.
func openBackup(file *os.File) (header Header, snapshot io.Reader, err error) {
	info, err := file.Stat()
	if err != nil {
		return header, nil, err
	}
	if !info.Mode().IsRegular() {
		return header, nil, errors.New("it is not a file")
	}
	start := make([]byte, len(signature))
	if _, err := file.ReadAt(start, 0); err != nil && !errors.Is(err, io.EOF) {
		return header, nil, err
	} else if string(start) != signature {
		return header, nil, ErrNotABackup
	}
	length := max(info.Size()-sha256.Size, 0)
	sum, saved := sha256.New(), make([]byte, sha256.Size)
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, length)); err != nil {
		return header, nil, err
	}
	if _, err := file.ReadAt(saved, length); err != nil && !errors.Is(err, io.EOF) {
		return header, nil, err
	}
	if !bytes.Equal(sum.Sum(nil), saved) {
		return header, nil, errors.New("it is cut off or altered, as its checksum does not match: use another copy, or an earlier backup")
	}
	contents := bufio.NewReader(io.NewSectionReader(file, int64(len(signature)), length-int64(len(signature))))
	line, err := contents.ReadBytes('\n')
	if err := errors.Join(err, json.Unmarshal(line, &header)); err != nil || header.Format != backupFormat {
		return header, nil, fmt.Errorf("its format %d needs a newer release of Tideline", header.Format)
	}
	return header, contents, nil
}
