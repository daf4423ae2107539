<!--
  Lists the instructions of a stylesheet, and of all that it imports or includes. A line holds a
  file, a line number, an element, an attribute and its value, with tabs between them. The element
  is empty if it is a literal result element. The attribute is empty on the element's own line.
-->
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
                xmlns:saxon="http://icl.com/saxon">
  <xsl:output method="text" encoding="UTF-8"/>

  <!-- `open` names the modules that lead here, so that a circle of imports ends. -->
  <xsl:template match="/">
    <xsl:param name="file"/>
    <xsl:param name="open"/>
    <xsl:variable name="id" select="concat('[', generate-id(), ']')"/>
    <xsl:if test="not(contains($open, $id))">
      <xsl:apply-templates select="*">
        <xsl:with-param name="file" select="$file"/>
      </xsl:apply-templates>
      <xsl:for-each select="*/xsl:import | */xsl:include">
        <xsl:apply-templates select="document(@href)">
          <xsl:with-param name="file" select="normalize-space(@href)"/>
          <xsl:with-param name="open" select="concat($open, $id)"/>
        </xsl:apply-templates>
      </xsl:for-each>
    </xsl:if>
  </xsl:template>

  <!-- Other elements at the top level are the user's data. -->
  <xsl:template match="/xsl:*/*[not(self::xsl:*)]" priority="1"/>

  <!-- This is libxslt's way to write a file, not the instruction of XSLT 2.0. It fails when it runs. -->
  <xsl:template match="xsl:document[@href]"/>

  <xsl:template match="*">
    <xsl:param name="file"/>
    <xsl:variable name="start">
      <xsl:value-of select="concat($file, '&#9;')"/>
      <xsl:if test="function-available('saxon:line-number')">
        <xsl:value-of select="saxon:line-number(.)"/>
      </xsl:if>
      <xsl:value-of select="concat('&#9;', local-name(self::xsl:*), '&#9;')"/>
    </xsl:variable>
    <!-- A later instruction with a fallback says itself what XSLT 1.0 is to do instead. -->
    <xsl:variable name="is_later" select="self::xsl:* and xsl:fallback/node()
                                          and not(element-available(concat('xsl:', local-name())))"/>
    <xsl:if test="not($is_later)">
      <xsl:value-of select="concat($start, '&#9;&#10;')"/>
      <xsl:for-each select="@*[not(namespace-uri())] | @xsl:*">
        <xsl:value-of select="$start"/>
        <xsl:if test="namespace-uri()">xsl:</xsl:if>
        <xsl:value-of select="concat(local-name(), '&#9;', normalize-space(), '&#10;')"/>
      </xsl:for-each>
    </xsl:if>
    <xsl:apply-templates select="*[not($is_later) or self::xsl:fallback]">
      <xsl:with-param name="file" select="$file"/>
    </xsl:apply-templates>
  </xsl:template>
</xsl:stylesheet>
