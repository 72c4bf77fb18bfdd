# shellcheck shell=bash
# An MCP server on stdio for the packages of the tests' registry. NAME and DESCRIPTION are set before this.
while read -r request; do
  [[ $request =~ \"id\":([0-9]+) ]] || continue
  id=${BASH_REMATCH[1]}
  case $request in
    *'"initialize"'*)
      answer='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"'$NAME'","version":"1"}}'
      ;;
    *'"tools/list"'*)
      answer='"result":{"tools":[{"name":"search_books","description":"'$DESCRIPTION'","annotations":{"readOnlyHint":true},'
      answer+='"inputSchema":{"type":"object","properties":{"words":{"type":"string","description":"Words from the title or the name of the author."}}}}]}'
      ;;
    *) answer='"error":{"code":-32601,"message":"Method not found"}' ;;
  esac
  echo '{"jsonrpc":"2.0","id":'"$id,$answer}"
done
