# Written by "benchlog grafana init".
apiVersion: 1
datasources:
- type: influxdb
  uid: benchlog
  name: benchlog
  access: proxy
  url: http://influxdb:8086
  jsonData:
    version: InfluxQL
    dbName: ${INFLUXDB_DATABASE}
    httpMode: GET
    httpHeaderName1: Authorization
  secureJsonData:
    httpHeaderValue1: Token ${INFLUXDB_TOKEN}
  isDefault: true
