kind: connectionDef
apiVersion: '1.0'
type: tablecast.conn.postgres:PostgresCdcStreamSrcConn
spec:
  uri: $env:POSTGRES_URI
  credentials:
    user: $env:POSTGRES_USER
    password: $secret:POSTGRES_PASSWORD
