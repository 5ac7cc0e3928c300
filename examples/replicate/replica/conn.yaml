kind: connectionDef
apiVersion: '1.0'
type: tablecast.conn.mysql:MySQLDestConn
spec:
  uri: $env:MYSQL_URI
  credentials:
    user: $env:MYSQL_USER
    password: $secret:MYSQL_PASSWORD
