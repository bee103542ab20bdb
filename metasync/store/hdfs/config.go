package hdfs

import (
	"cmp"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"
)

// namenodeTimeout is how long a NameNode may take to answer before the next one is asked.
const namenodeTimeout = 20 * time.Second

// Settings override Hadoop's usual variables, for one cluster.
type Settings struct {
	// ConfDir holds core-site.xml and hdfs-site.xml, in place of HADOOP_CONF_DIR.
	ConfDir string
	// User is who to be without Kerberos, in place of HADOOP_USER_NAME.
	User string
	// Keytab logs in to Kerberos, in place of KRB5_CLIENT_KTNAME. With neither, the ticket cache does.
	Keytab string
	// Principal chooses among the keytab's entries. By default it is the first.
	Principal string
	// Krb5Conf is Kerberos's configuration file, in place of KRB5_CONFIG.
	Krb5Conf string
}

// cluster is what Hadoop's configuration says about one name service or NameNode.
type cluster struct {
	options hdfs.ClientOptions
	umask   fs.FileMode
}

// loadCluster runs for each new connection, so an edited configuration needs no restart.
func loadCluster(host string, settings Settings) (cluster, error) {
	load := hadoopconf.LoadFromEnvironment
	if settings.ConfDir != "" {
		load = func() (hadoopconf.HadoopConf, error) { return hadoopconf.Load(settings.ConfDir) }
	}
	conf, err := load()
	if err != nil {
		return cluster{}, fmt.Errorf("read Hadoop's configuration: %w", err)
	}
	for name, value := range conf {
		conf[name] = strings.TrimSpace(value)
	}

	c := cluster{options: hdfs.ClientOptionsFromConf(conf), umask: 0o022}
	c.options.Addresses = namenodes(conf, host)
	c.options.NamenodeReadTimeout, c.options.NamenodeWriteTimeout = namenodeTimeout, namenodeTimeout
	c.options.DatanodeRecovery = true
	if umask, err := strconv.ParseUint(conf["fs.permissions.umask-mode"], 8, 9); err == nil {
		c.umask = fs.FileMode(umask)
	}
	c.options.User = cmp.Or(settings.User, os.Getenv("HADOOP_USER_NAME"))
	if c.options.User == "" && c.options.KerberosClient == nil {
		current, err := user.Current()
		if err != nil {
			return cluster{}, fmt.Errorf("set HADOOP_USER_NAME: %w", err)
		}
		c.options.User = current.Username
	}
	return c, nil
}

// namenodes returns the members of the name service that host names, or else host itself.
func namenodes(conf hadoopconf.HadoopConf, host string) []string {
	for service := range strings.SplitSeq(conf["dfs.nameservices"], ",") {
		service = strings.TrimSpace(service)
		if members := conf.NamenodesForNameservice(service); strings.EqualFold(service, host) && len(members) > 0 {
			return members
		}
	}
	if _, _, err := net.SplitHostPort(host); err != nil {
		host += ":8020"
	}
	return []string{host}
}
